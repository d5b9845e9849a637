// A Vulkan device with one compute queue. Exported programs carry this file, dispatch.h and their
// sources unchanged, so all four use only C++17 and Vulkan.
#pragma once

#include <vulkan/vulkan.h>

#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpu {

// A call failed, or there is no such device.
struct Error : std::runtime_error {
  explicit Error(const std::string& what, VkResult result = VK_ERROR_INITIALIZATION_FAILED)
      : std::runtime_error(what), result(result) {}
  bool IsOutOfMemory() const {
    return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  VkResult result;
};

void Check(VkResult result, const char* call);
#define GPU_CALL(function, ...) ::gpu::Check(function(__VA_ARGS__), #function)

// Destroys Vulkan objects, the newest first.
class Owner {
 public:
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    for (; !cleanups_.empty(); cleanups_.pop_back()) cleanups_.back()();
  }

  void Defer(std::function<void()> cleanup) { cleanups_.push_back(std::move(cleanup)); }

  template <typename Parent, typename Info, typename Handle>
  Handle Create(VkResult (*create)(Parent, const Info*, const VkAllocationCallbacks*, Handle*),
                void (*destroy)(Parent, Handle, const VkAllocationCallbacks*), Parent parent,
                const Info& info, const char* call) {
    Handle handle{};
    Check(create(parent, &info, nullptr, &handle), call);
    Defer([=] { destroy(parent, handle, nullptr); });
    return handle;
  }

 private:
  std::vector<std::function<void()>> cleanups_;
};
#define GPU_CREATE(owner, Kind, device, info) \
  (owner).Create(vkCreate##Kind, vkDestroy##Kind, device, info, "vkCreate" #Kind)

class Device {
 public:
  // `selector` is a device's index or part of its name. Empty takes the first that is not a CPU,
  // if there is one.
  Device(const std::string& selector, bool validate);

  VkDevice handle() const { return device_; }
  const VkPhysicalDeviceProperties& properties() const { return properties_.properties; }
  const VkPhysicalDeviceDriverProperties& driver() const { return driver_; }
  // Whether shaders can store and compute with the type.
  bool has_f16() const { return has_f16_; }
  bool has_int8() const { return has_int8_; }

  VkDeviceMemory Allocate(Owner& owner, const VkMemoryRequirements& needs,
                          VkMemoryPropertyFlags flags) const;
  // Runs the commands that `record` adds, and waits for them.
  void Submit(const std::function<void(VkCommandBuffer)>& record) const;
  // What the validation layers have said since the last call.
  std::string TakeValidationMessages();

 private:
  VkInstance CreateInstance(bool validate);
  void CreateDevice(VkPhysicalDevice physical);

  VkPhysicalDeviceDriverProperties driver_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceProperties2 properties_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver_};
  VkPhysicalDeviceMemoryProperties memory_{};
  bool has_f16_ = false;
  bool has_int8_ = false;
  VkDevice device_{};
  VkQueue queue_{};
  VkCommandBuffer commands_{};
  std::mutex messages_mutex_;  // A layer may call back from any thread.
  std::string messages_;
  Owner owner_;
};

}  // namespace gpu

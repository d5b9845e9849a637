#include "device.h"

#include <algorithm>
#include <utility>

namespace gpu {
namespace {

VkPhysicalDevice Select(VkInstance instance, const std::string& selector) {
  uint32_t count = 0;
  GPU_CALL(vkEnumeratePhysicalDevices, instance, &count, nullptr);
  std::vector<VkPhysicalDevice> devices(count);
  GPU_CALL(vkEnumeratePhysicalDevices, instance, &count, devices.data());
  const bool is_index = !selector.empty() && selector.size() <= 2 &&
                        selector.find_first_not_of("0123456789") == std::string::npos;
  VkPhysicalDevice software{};
  std::string listing;
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(devices[i], &properties);
    if (properties.apiVersion < VK_API_VERSION_1_2) continue;
    const std::string name = properties.deviceName;
    listing += (listing.empty() ? "" : "; ") + std::to_string(i) + " is " + name;
    if (is_index ? std::stoul(selector) != i : name.find(selector) == std::string::npos) continue;
    if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) return devices[i];
    if (!software) software = devices[i];
  }
  if (software) return software;
  if (listing.empty()) throw Error("no device has Vulkan 1.2", VK_ERROR_INCOMPATIBLE_DRIVER);
  throw Error("no device matches \"" + selector + "\": " + listing, VK_ERROR_UNKNOWN);
}

uint32_t FindComputeFamily(VkPhysicalDevice physical) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
  for (uint32_t i = 0; i < count; ++i) {
    if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) return i;
  }
  throw Error("the device has no compute queue");
}

}  // namespace

void Check(VkResult result, const char* call) {
  if (result < 0) throw Error(call + (" returned VkResult " + std::to_string(result)), result);
}

Device::Device(const std::string& selector, bool validate) {
  VkPhysicalDevice physical = Select(CreateInstance(validate), selector);
  vkGetPhysicalDeviceProperties2(physical, &properties_);
  vkGetPhysicalDeviceMemoryProperties(physical, &memory_);
  CreateDevice(physical);
}

VkInstance Device::CreateInstance(bool validate) {
  VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO};
  application.apiVersion = VK_API_VERSION_1_2;
  VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  info.pApplicationInfo = &application;
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                    VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1,
                                       &hazards};
  if (validate) {
    info.pNext = &checks;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    info.enabledExtensionCount = 2;
    info.ppEnabledExtensionNames = extensions;
  }
  VkInstance instance{};
  GPU_CALL(vkCreateInstance, &info, nullptr, &instance);
  owner_.Defer([instance] { vkDestroyInstance(instance, nullptr); });
  if (!validate) return instance;

  VkDebugUtilsMessengerCreateInfoEXT messenger{
      VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT};
  messenger.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                              VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
  messenger.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
  messenger.pUserData = this;
  messenger.pfnUserCallback = [](auto, auto, const auto* data, void* self) -> VkBool32 {
    Device& device = *static_cast<Device*>(self);
    const std::lock_guard lock(device.messages_mutex_);
    device.messages_.append(data->pMessage).append("\n");
    return VK_FALSE;
  };
  owner_.Create(reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
                    vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT")),
                reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(
                    vkGetInstanceProcAddr(instance, "vkDestroyDebugUtilsMessengerEXT")),
                instance, messenger, "vkCreateDebugUtilsMessengerEXT");
  return instance;
}

void Device::CreateDevice(VkPhysicalDevice physical) {
  VkPhysicalDeviceVulkan11Features has_11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features has_12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                          &has_11};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &has_12};
  vkGetPhysicalDeviceFeatures2(physical, &features);
  has_f16_ = has_11.storageBuffer16BitAccess && has_12.shaderFloat16;
  has_int8_ = has_12.storageBuffer8BitAccess && has_12.shaderInt8;

  // Robust buffer access stays off: it would hide a stray access.
  VkPhysicalDeviceVulkan11Features use_11{has_11.sType};
  VkPhysicalDeviceVulkan12Features use_12{has_12.sType, &use_11};
  use_11.storageBuffer16BitAccess = use_12.shaderFloat16 = has_f16_;
  use_12.storageBuffer8BitAccess = use_12.shaderInt8 = has_int8_;
  const uint32_t family = FindComputeFamily(physical);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
  const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &use_12, 0, 1, &queue};
  GPU_CALL(vkCreateDevice, physical, &info, nullptr, &device_);
  owner_.Defer([device = device_] { vkDestroyDevice(device, nullptr); });
  vkGetDeviceQueue(device_, family, 0, &queue_);

  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
  const VkCommandBufferAllocateInfo commands{
      VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
      GPU_CREATE(owner_, CommandPool, device_, pool), VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  GPU_CALL(vkAllocateCommandBuffers, device_, &commands, &commands_);
}

VkDeviceMemory Device::Allocate(Owner& owner, const VkMemoryRequirements& needs,
                                VkMemoryPropertyFlags flags) const {
  for (uint32_t type = 0; type < memory_.memoryTypeCount; ++type) {
    if ((needs.memoryTypeBits >> type & 1) == 0) continue;
    if ((memory_.memoryTypes[type].propertyFlags & flags) != flags) continue;
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                    type};
    return owner.Create(vkAllocateMemory, vkFreeMemory, device_, info, "vkAllocateMemory");
  }
  throw Error("the device lacks a memory type that the specification requires");
}

void Device::Submit(const std::function<void(VkCommandBuffer)>& record) const {
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                       VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  GPU_CALL(vkBeginCommandBuffer, commands_, &begin);
  record(commands_);
  GPU_CALL(vkEndCommandBuffer, commands_);
  VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO};
  submit.commandBufferCount = 1;
  submit.pCommandBuffers = &commands_;
  GPU_CALL(vkQueueSubmit, queue_, 1, &submit, VK_NULL_HANDLE);
  GPU_CALL(vkQueueWaitIdle, queue_);
}

std::string Device::TakeValidationMessages() {
  const std::lock_guard lock(messages_mutex_);
  return std::exchange(messages_, {});
}

}  // namespace gpu

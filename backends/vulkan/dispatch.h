// Tensors on a device, and the compute pipelines that run on them. Exported programs carry this
// file unchanged; see device.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "device.h"

namespace gpu {

// A dense channels-last tensor as a 2-D image, with four channels in each texel.
struct Texture {
  VkFormat format = VK_FORMAT_UNDEFINED;  // Undefined: the tensor is a storage buffer instead.
  size_t element_bytes = 0;
  size_t channels = 0;
  size_t columns = 0;
  size_t rows = 0;

  size_t slices() const { return (channels + 3) / 4; }
  size_t width() const { return columns * slices(); }
  // The side of an image that holds `used` texels. It is never a power of two, because Mesa's
  // software driver compiles a shader again for each combination of sides that are.
  static uint32_t Side(size_t used) { return used < 3 ? 3 : used | 1; }
};

// A copy of host memory on the device, between two margins that show a stray write.
class Array {
 public:
  Array(const Device& device, const void* data, size_t bytes, const Texture& texture = {});

  // Copies the device's bytes back. Returns false if a margin was written to.
  bool Read(void* data) const;

 private:
  friend class Kernel;

  void CreateImage(const Device& device);
  void Copy(VkCommandBuffer commands, bool to_image) const;

  size_t bytes_;
  size_t stored_bytes_;  // With the unused channels of each pixel's last texel.
  Texture texture_;
  VkBuffer buffer_{};  // A texture is staged through it.
  unsigned char* mapped_ = nullptr;
  VkImage image_{};
  VkImageView view_{};
  Owner owner_;
};

// A shader whose bindings are the input, the residual and the output, then three storage buffers.
class Kernel {
 public:
  static constexpr uint32_t kBindings = 6;
  static constexpr uint32_t kWorkgroupSize = 64;

  Kernel(const Device& device, const std::vector<uint32_t>& spirv, bool on_textures);

  void Run(const std::vector<const Array*>& arrays, const std::vector<int32_t>& push_constants,
           size_t invocations) const;

 private:
  void Bind(const std::vector<const Array*>& arrays) const;

  const Device& device_;
  std::vector<VkDescriptorSetLayoutBinding> bindings_;
  VkDescriptorSet set_{};
  VkPipelineLayout layout_{};
  VkPipeline pipeline_{};
  Owner owner_;
};

}  // namespace gpu

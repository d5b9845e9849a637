#include "dispatch.h"

#include <algorithm>
#include <cstring>

namespace gpu {
namespace {

constexpr size_t kMargin = 256;  // The coarsest alignment that a device may ask of an offset.
constexpr unsigned char kMarginByte = 0xff;  // NaN in both float types.
constexpr uint32_t kPushConstantBytes = 128;
constexpr size_t kWorkgroupsPerRow = 65535;
constexpr VkImageSubresourceRange kWholeImage{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

// Makes all earlier writes visible to all that follows, the host included.
void Barrier(VkCommandBuffer commands) {
  const VkMemoryBarrier barrier{
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &barrier, 0, nullptr, 0, nullptr);
}

void CopyPixels(void* to, size_t to_step, const void* from, size_t from_step, size_t pixels) {
  for (size_t i = 0; i < pixels; ++i) {
    std::memcpy(static_cast<char*>(to) + i * to_step,
                static_cast<const char*>(from) + i * from_step, std::min(to_step, from_step));
  }
}

}  // namespace

Array::Array(const Device& device, const void* data, size_t bytes, const Texture& texture)
    : bytes_(bytes), texture_(texture) {
  const bool is_texture = texture.format != VK_FORMAT_UNDEFINED;
  stored_bytes_ = is_texture ? texture.width() * texture.rows * 4 * texture.element_bytes : bytes;
  const VkBufferCreateInfo info{
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, stored_bytes_ + 2 * kMargin,
      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
          VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer_ = GPU_CREATE(owner_, Buffer, device.handle(), info);
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device.handle(), buffer_, &needs);
  VkDeviceMemory memory = device.Allocate(
      owner_, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  GPU_CALL(vkBindBufferMemory, device.handle(), buffer_, memory, 0);
  void* mapped = nullptr;
  GPU_CALL(vkMapMemory, device.handle(), memory, 0, VK_WHOLE_SIZE, 0, &mapped);
  mapped_ = static_cast<unsigned char*>(mapped);
  std::memset(mapped_, kMarginByte, info.size);
  if (!is_texture) {
    std::memcpy(mapped_ + kMargin, data, bytes);
    return;
  }
  const size_t pixels = texture.rows * texture.columns;
  std::memset(mapped_ + kMargin, 0, stored_bytes_);
  CopyPixels(mapped_ + kMargin, stored_bytes_ / pixels, data, bytes / pixels, pixels);
  CreateImage(device);
}

void Array::CreateImage(const Device& device) {
  VkImageCreateInfo image{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO};
  image.imageType = VK_IMAGE_TYPE_2D;
  image.format = texture_.format;
  image.extent = {Texture::Side(texture_.width()), Texture::Side(texture_.rows), 1};
  image.mipLevels = image.arrayLayers = 1;
  image.samples = VK_SAMPLE_COUNT_1_BIT;
  image.usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  image_ = GPU_CREATE(owner_, Image, device.handle(), image);
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(device.handle(), image_, &needs);
  GPU_CALL(vkBindImageMemory, device.handle(), image_,
           device.Allocate(owner_, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0);
  VkImageViewCreateInfo view{VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO};
  view.image = image_;
  view.viewType = VK_IMAGE_VIEW_TYPE_2D;
  view.format = texture_.format;
  view.subresourceRange = kWholeImage;
  view_ = GPU_CREATE(owner_, ImageView, device.handle(), view);
}

void Array::Copy(VkCommandBuffer commands, bool to_image) const {
  if (!image_) return;
  VkBufferImageCopy region{kMargin};
  region.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
  region.imageExtent = {static_cast<uint32_t>(texture_.width()),
                        static_cast<uint32_t>(texture_.rows), 1};
  if (!to_image) {
    vkCmdCopyImageToBuffer(commands, image_, VK_IMAGE_LAYOUT_GENERAL, buffer_, 1, &region);
    return;
  }
  VkImageMemoryBarrier transition{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER};
  transition.dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
  transition.newLayout = VK_IMAGE_LAYOUT_GENERAL;
  transition.srcQueueFamilyIndex = transition.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
  transition.image = image_;
  transition.subresourceRange = kWholeImage;
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                       0, 0, nullptr, 0, nullptr, 1, &transition);
  vkCmdCopyBufferToImage(commands, buffer_, image_, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
}

bool Array::Read(void* data) const {
  const size_t pixels = image_ ? texture_.rows * texture_.columns : 1;
  CopyPixels(data, bytes_ / pixels, mapped_ + kMargin, stored_bytes_ / pixels, pixels);
  const auto is_clean = [](const unsigned char* margin) {
    return std::count(margin, margin + kMargin, kMarginByte) == kMargin;
  };
  return is_clean(mapped_) && is_clean(mapped_ + kMargin + stored_bytes_);
}

Kernel::Kernel(const Device& device, const std::vector<uint32_t>& spirv, bool on_textures)
    : device_(device) {
  std::vector<VkDescriptorPoolSize> sizes;
  for (uint32_t i = 0; i < kBindings; ++i) {
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    if (on_textures && i < 2) type = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    if (on_textures && i == 2) type = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    bindings_.push_back({i, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    sizes.push_back({type, 1});
  }
  const VkDescriptorSetLayoutCreateInfo bindings{
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, kBindings, bindings_.data()};
  VkDescriptorSetLayout set_layout =
      GPU_CREATE(owner_, DescriptorSetLayout, device.handle(), bindings);
  const VkDescriptorPoolCreateInfo pool{
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, kBindings, sizes.data()};
  const VkDescriptorSetAllocateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                        GPU_CREATE(owner_, DescriptorPool, device.handle(), pool),
                                        1, &set_layout};
  GPU_CALL(vkAllocateDescriptorSets, device.handle(), &set, &set_);

  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes};
  const VkPipelineLayoutCreateInfo layout{
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range};
  layout_ = GPU_CREATE(owner_, PipelineLayout, device.handle(), layout);
  const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                      spirv.size() * sizeof(uint32_t), spirv.data()};
  VkComputePipelineCreateInfo pipeline{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
  pipeline.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  pipeline.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  pipeline.stage.module = GPU_CREATE(owner_, ShaderModule, device.handle(), code);
  pipeline.stage.pName = "main";
  pipeline.layout = layout_;
  GPU_CALL(vkCreateComputePipelines, device.handle(), VK_NULL_HANDLE, 1, &pipeline, nullptr,
           &pipeline_);
  owner_.Defer(
      [owner = device.handle(), handle = pipeline_] { vkDestroyPipeline(owner, handle, nullptr); });
}

void Kernel::Bind(const std::vector<const Array*>& arrays) const {
  for (uint32_t i = 0; i < kBindings; ++i) {
    const Array& array = *arrays[i];
    // A range may not be empty.
    const VkDescriptorBufferInfo buffer{array.buffer_, kMargin, std::max<size_t>(array.bytes_, 1)};
    const VkDescriptorImageInfo image{VK_NULL_HANDLE, array.view_, VK_IMAGE_LAYOUT_GENERAL};
    const VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     nullptr,
                                     set_,
                                     i,
                                     0,
                                     1,
                                     bindings_[i].descriptorType,
                                     &image,
                                     &buffer};
    vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
  }
}

void Kernel::Run(const std::vector<const Array*>& arrays,
                 const std::vector<int32_t>& push_constants, size_t invocations) const {
  Bind(arrays);
  const size_t workgroups = (invocations + kWorkgroupSize - 1) / kWorkgroupSize;
  const size_t rows = std::max<size_t>(1, (workgroups + kWorkgroupsPerRow - 1) / kWorkgroupsPerRow);
  device_.Submit([&](VkCommandBuffer commands) {
    for (const Array* array : arrays) array->Copy(commands, /*to_image=*/true);
    Barrier(commands);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set_, 0,
                            nullptr);
    vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes,
                       push_constants.data());
    vkCmdDispatch(commands, (workgroups + rows - 1) / rows, rows, 1);
    Barrier(commands);
    for (const Array* array : arrays) array->Copy(commands, /*to_image=*/false);
    Barrier(commands);
  });
}

}  // namespace gpu

#include "backends/vulkan/device_limits.h"

#include <algorithm>

namespace convfuzz::vulkan {
namespace {

// Mesa's LP_MAX_TGSI_LOOP_ITERATIONS. All of an invocation's loops share the count, and each one
// silently ends once it is spent.
constexpr int64_t kLavapipeLoopIterations = 65535;

// The name of the limit that the binding exceeds, or null.
const char* FindExcess(const Binding& binding, const VkPhysicalDeviceLimits& limits) {
  if (binding.texture.format != VK_FORMAT_UNDEFINED) {
    const size_t side = std::max(binding.texture.width(), binding.texture.rows);
    return gpu::Texture::Side(side) > limits.maxImageDimension2D ? "maxImageDimension2D" : nullptr;
  }
  int64_t extent = 1;
  for (size_t i = 0; i < binding.strides.size(); ++i) {
    extent += (binding.tensor.shape[i] - 1) * binding.strides[i];
  }
  const int64_t bytes = extent * Facts(binding.tensor.type).bytes;
  return bytes > int64_t{limits.maxStorageBufferRange} ? "maxStorageBufferRange" : nullptr;
}

}  // namespace

Answer<void> CheckLimits(const Plan& plan, const gpu::Device& device) {
  const DType type = plan.dispatches[0].input.tensor.type;
  if (type == DType::kF16 && !device.has_f16()) {
    return Refuse(Status::kDeclined, "the device lacks shaderFloat16 or storageBuffer16BitAccess");
  }
  if (IsCoded(type) && !device.has_int8()) {
    return Refuse(Status::kDeclined, "the device lacks shaderInt8 or storageBuffer8BitAccess");
  }
  if (device.driver().driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
      plan.loop_iterations > kLavapipeLoopIterations) {
    return Refuse(Status::kDeclined, "lavapipe ends a shader's loops after 65,535 iterations");
  }

  const VkPhysicalDeviceLimits& limits = device.properties().limits;
  const char* excess = nullptr;
  if (plan.storage == Storage::kBuffer &&
      limits.maxPerStageDescriptorStorageBuffers < gpu::Kernel::kBindings) {
    excess = "maxPerStageDescriptorStorageBuffers";
  }
  const auto check = [&](const Binding& binding) {
    if (excess == nullptr) excess = FindExcess(binding, limits);
  };
  std::ranges::for_each(plan.constants, check);
  for (const Dispatch& run : plan.dispatches) {
    for (const Binding* binding : {&run.input, &run.residual, &run.output}) check(*binding);
  }
  if (excess == nullptr) return {};
  return Refuse(Status::kDeclined, std::string("exceeds the device's ") + excess);
}

}  // namespace convfuzz::vulkan

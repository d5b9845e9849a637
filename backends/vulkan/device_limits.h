// What a device cannot run. Vulkan does not report a broken limit; it leaves the result undefined.
#pragma once

#include "backends/vulkan/device.h"
#include "backends/vulkan/plan.h"

namespace convfuzz::vulkan {

// Declines a plan that needs more than the device has.
Answer<void> CheckLimits(const Plan& plan, const gpu::Device& device);

}  // namespace convfuzz::vulkan

// Writes a plan as a standalone program. It carries the adapter's own Vulkan sources and the very
// SPIR-V that ran, so it cannot drift from the worker.
#pragma once

#include <functional>
#include <string_view>

#include "backends/vulkan/plan.h"

namespace convfuzz::vulkan {

using Planner = std::function<Answer<Plan>(const Problem&)>;

// `device` is the user's selector, and `library` says which driver that was.
std::optional<Reproducer> ExportPlan(const Problem& problem, const Planner& plan_of,
                                     const Expectation& expected, std::string_view device,
                                     std::string_view library);

}  // namespace convfuzz::vulkan

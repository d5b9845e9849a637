// Writes a plan out as a program on oneDNN's C++ API, without calling the library.
#pragma once

#include <functional>
#include <string>

#include "backends/onednn/plan.h"

namespace convfuzz::onednn {

struct Installation {
  std::string description;  // With the version and the variant.
  std::string prefix;       // Empty where the compiler finds oneDNN by itself.
};

using Planner = std::function<Answer<Plan>(const Problem&)>;

std::optional<Reproducer> ExportPlan(const Problem& problem, const Planner& plan_of,
                                     const Expectation& expected, const Installation& installation);

}  // namespace convfuzz::onednn

#include "harness/run/runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace convfuzz {

std::vector<Execution> Runner::Execute(const Variant& variant, std::span<const Task> tasks) {
  std::vector<Task> understood;
  std::vector<TraitSet> missing;
  understood.reserve(tasks.size());
  missing.reserve(tasks.size());
  for (const Task& task : tasks) {
    missing.push_back(FeaturesNeededBy(task.problem->spelled, task.problem->graphs) &
                      ~variant.features);
    if (missing.back().none()) understood.push_back(task);
  }
  std::vector<Execution> executions = Send(variant, understood);
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (missing[i].none()) continue;
    executions.insert(executions.begin() + static_cast<ptrdiff_t>(i),
                      {.status = Status::kInexpressible,
                       .reason = fmt::format("the worker does not list the feature {}",
                                             TraitNames(missing[i])[0])});
  }
  return executions;
}

}  // namespace convfuzz

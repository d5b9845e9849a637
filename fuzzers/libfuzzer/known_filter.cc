#include "fuzzers/libfuzzer/known_filter.h"

#include <algorithm>

#include "harness/worker/in_process.h"

namespace convfuzz {

KnownFilter::KnownFilter(Backend& backend, const Description& description,
                         std::span<const KnownIssue> issues)
    : backend_(backend) {
  for (const KnownIssue& issue : issues) {
    if (issue.AppliesTo(description)) issues_.push_back(&issue);
  }
}

std::vector<Execution> KnownFilter::Execute(const Variant& variant, std::span<const Task> tasks) {
  const Options options(variant.options);
  std::vector<Execution> executions;
  for (const Task& task : tasks) {
    const TraitSet traits = issues_.empty() ? TraitSet() : TraitsOf(task.problem->spelled);
    const auto step_over = [&](const Path& path) {
      for (const Verdict kind : {Verdict::kCrash, Verdict::kHang, Verdict::kMemory}) {
        if (IsKnown({kind, path.family}, traits)) throw SteppedOver{};
      }
    };
    step_over({});  // For a death that comes before any path is chosen.
    Session session(backend_, *task.problem, options, task.list_alternatives, step_over);
    session.Run(task.inputs);
    executions.push_back(std::move(session.execution()));
  }
  return executions;
}

std::optional<Reproducer> KnownFilter::Export(const Variant& variant, const Problem& problem,
                                              const Expectation& expected) {
  return InProcessRunner(backend_).Export(variant, problem, expected);
}

bool KnownFilter::IsKnown(const Signature& signature, const TraitSet& traits) const {
  return std::ranges::any_of(
      issues_, [&](const KnownIssue* issue) { return issue->Matches(signature, traits); });
}

}  // namespace convfuzz

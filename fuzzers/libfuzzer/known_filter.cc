#include "fuzzers/libfuzzer/known_filter.h"

#include <algorithm>

#include "harness/run/in_process.h"
#include "harness/worker/session.h"

namespace convfuzz {

std::vector<Execution> KnownFilter::Send(const Variant& variant, std::span<const Task> tasks) {
  const Options options(variant.options);
  std::vector<Execution> executions;
  for (const Task& task : tasks) {
    const Case& c = task.problem->spelled;
    const TraitSet traits = known_.empty() ? TraitSet() : TraitsOf(c);
    const auto step_over = [&](const Path& path) {
      for (const Cause& cause : known_) {
        const Facet& facet = cause.facet;
        const bool ends_the_process =
            facet.kinds.contains(Verdict::kHang) || std::ranges::any_of(facet.kinds, IsDeath);
        if (ends_the_process && facet.HasFamily(path.family) && facet.trigger.Holds(c, traits))
          throw SteppedOver{};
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

bool KnownFilter::IsKnown(const Failure& failure, const Checker& checker) {
  return Attribute(failure, known_, checker, *this, CuresFor({})).cause != nullptr;
}

}  // namespace convfuzz

#include "harness/triage/retrace.h"

#include <algorithm>

#include "harness/worker/selection.h"
#include "oracles/fill.h"

namespace convfuzz {

std::optional<Variant> BaseVariant(const Description& backend, const std::string& options) {
  const Options wanted(options);
  for (const Variant& variant : backend.variants) {
    const Options own(variant.options);
    const bool agrees = std::ranges::all_of(wanted.entries(), [&](const auto& option) {
      return own.Find(option.first) == option.second ||
             std::ranges::count(backend.settings, option.first) > 0;
    });
    if (agrees) return variant;
  }
  return std::nullopt;
}

std::optional<Variant> Retrace(const Case& c, const Description& backend, const Checker& checker,
                               Runner& runner) {
  if (!c.found_on) return std::nullopt;
  std::optional<Variant> variant = BaseVariant(backend, c.found_on->options);
  if (!variant || WithOptions(*variant, c.found_on->options).options == variant->options) {
    return variant;
  }
  const Variant then = WithOptions(*variant, c.found_on->options);
  const Outcome outcome = checker.Check({&c, 1}, *variant, runner, true)[0];
  for (const std::string& alternative : outcome.alternatives) {
    if (WithOptions(then, alternative).options == then.options)
      return WithOptions(*variant, alternative);
  }
  return variant;
}

bool PassesOnSamePath(const Case& c, const std::set<std::string>& families,
                      const Outcome& outcome) {
  if (!IsRight(outcome.verdict) || outcome.blind) return false;
  // No path is chosen for an impossible case that is declined, or before an early failure.
  if (!HasAnswer(c) || families.contains("")) return true;
  if (c.found_on && !c.found_on->implementation.empty()) {
    return outcome.path.name == c.found_on->implementation;
  }
  return families.empty() || families.contains(outcome.path.family);
}

void ReplayHistory(std::span<const Trial> history, const Variant& variant, Runner& runner) {
  runner.Restart();
  for (const Trial& trial : history) {
    Variant earlier = variant;
    earlier.options = trial.options;
    const Problem problem = Fill(trial.spelled);
    Task task{&problem};
    for (size_t i = 0; i < problem.inputs.size(); ++i) task.inputs.push_back(i);
    runner.Execute(earlier, {&task, 1});
  }
}

Limits Impatient(Limits limits, const Target& target) {
  const double full =
      limits.timeout_seconds > 0 ? limits.timeout_seconds : target.description.timeout_seconds;
  // The first case of a process also pays for the library's warm-up.
  const Budget budget = target.budget();
  limits.timeout_seconds = std::min(
      full, std::max({0.2, full / 40, 20 * budget.case_seconds, 3 * budget.start_seconds}));
  return limits;
}

}  // namespace convfuzz

#include "harness/check/relations.h"

#include <fmt/format.h>

#include <numeric>

#include "harness/case/spelling.h"

namespace convfuzz {
namespace {

constexpr std::string_view kSecondRunDiffers = "a second run of the same input gave other bits";
constexpr std::string_view kUsedOperatorDiffers =
    "gave other bits than a fresh operator does for the last input";
constexpr std::string_view kDeclinedOnce = "declined what it accepts";

bool IsDeterministic(const Variant& variant, const Execution& execution) {
  return (execution.numerics ? *execution.numerics : variant.numerics).deterministic;
}

// The sign of a zero is not compared: no oracle here gives it a meaning.
bool SameOutputs(const Execution::Run& a, const Execution::Run& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const Tensor& x, const Tensor& y) {
    return x.bytes == y.bytes || std::ranges::equal(x.Values(), y.Values(), IsSameValue);
  });
}

// Turns a refusal into a failure if the related problem runs.
FollowUp RefusedIfAccepted(Problem related, std::string how) {
  return {std::move(related), [how = std::move(how)](const Execution& other, Outcome& outcome) {
            if (!other.ok() || outcome.verdict != Verdict::kUnsupported) return;
            outcome.verdict = Verdict::kRefused;
            outcome.reason = fmt::format("{} {}: {}", kDeclinedOnce, how, outcome.reason);
          }};
}

}  // namespace

std::vector<size_t> RunOrder(const Case& c) {
  std::vector<size_t> order(c.inputs.size());
  std::iota(order.begin(), order.end(), 0);
  // Exact data leaves a second run no room to differ but by being wrong, so a sample will do.
  if ((c.data.mode == DataMode::kReal || c.seed % 4 == 0) && !IsStreamed(c))
    order.push_back(order.back());
  return order;
}

void CheckRepeat(const Task& task, const Variant& variant, const Execution& execution,
                 Outcome& outcome) {
  const size_t count = task.problem->inputs.size();
  if (!IsRight(outcome.verdict) || execution.runs.size() <= count ||
      task.problem->spelled.IsInvalid() || !IsDeterministic(variant, execution) ||
      SameOutputs(execution.runs[count - 1], execution.runs[count])) {
    return;
  }
  outcome.verdict = Verdict::kWrongValues;
  outcome.reason = kSecondRunDiffers;
  outcome.diagnosis.instead.Add("a second run gave other bits");
}

std::optional<Shown> BrokenRelation(const Outcome& outcome) {
  if (outcome.reason == kSecondRunDiffers) return Shown::kSecondRun;
  if (outcome.reason == kUsedOperatorDiffers) return Shown::kUsedOperator;
  return outcome.reason.starts_with(kDeclinedOnce) ? std::optional(Shown::kDecline) : std::nullopt;
}

std::vector<FollowUp> PlanFollowUps(const Problem& problem, const Variant& variant,
                                    const Execution& execution, const Outcome& outcome) {
  const Case& c = problem.spelled;
  const size_t last = c.inputs.size() - 1;
  std::vector<FollowUp> follow_ups;
  if (c.IsInvalid()) return follow_ups;
  if (outcome.verdict == Verdict::kUnsupported && execution.status == Status::kDeclined) {
    const size_t declined = execution.runs.size();
    if (declined > 0 && declined <= last) {
      follow_ups.push_back(RefusedIfAccepted(problem.OnInputs({declined}), "on a fresh operator"));
      return follow_ups;
    }
    for (Case& respelled : OtherSpellings(c)) {
      Problem related = problem;
      related.spelled = std::move(respelled);
      follow_ups.push_back(RefusedIfAccepted(std::move(related), "in another spelling"));
    }
  }
  // With exact data the reference has settled this, and a framework's scales depend on its inputs.
  if (IsRight(outcome.verdict) && execution.ok() && last > 0 && c.data.mode == DataMode::kReal &&
      IsPossible(problem.graphs) && !execution.quantization &&
      IsDeterministic(variant, execution)) {
    follow_ups.push_back(
        {problem.OnInputs({last}),
         [&seen = execution.runs[last]](const Execution& fresh, Outcome& out) {
           if (!fresh.ok() || fresh.runs.empty() || fresh.runs[0].path != seen.path ||
               SameOutputs(fresh.runs[0], seen)) {
             return;
           }
           out.verdict = Verdict::kWrongValues;
           out.reason = kUsedOperatorDiffers;
           out.diagnosis.instead.Add("a used operator gave other bits than a fresh one");
           out.diagnosis.where.Add("inputs after the first");
         }});
  }
  return follow_ups;
}

}  // namespace convfuzz

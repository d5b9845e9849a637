#include "oracles/reference_oracle.h"

#include <algorithm>
#include <deque>

#include "oracles/diagnose.h"
#include "oracles/fill.h"
#include "oracles/judge.h"
#include "oracles/locate.h"
#include "oracles/relations.h"
#include "oracles/solution.h"

namespace convfuzz {
namespace {

constexpr int kMaxRefills = 4;
// Bounds the memory of one round of problems.
constexpr int64_t kProductsPerRound = 200'000'000;

// A case whose data is fully decided, on its way through one round.
struct Attempt {
  size_t owner;  // Which of the caller's cases it serves.
  Case concrete;
  int refills = 0;
  std::shared_ptr<Solution> solution;
  Task task;
  Execution execution;
  Judgement judgement;
};

Case Narrowed(Case c, const Numerics& numerics) {
  if (numerics.narrow_int8) c.data.full_range = false;
  // Winograd's bound grows with the largest operands.
  if (numerics.winograd_growth > 0) c.data.magnitude = 1;
  return c;
}

// Pairs of products stay within 16 bits, and halving loses nothing, if codes are even and small.
bool ExceedsNarrowInt8(const Case& c) {
  if (!IsQuantized(c.dtype)) return false;
  const int32_t middle = MiddleCode(c.WeightType());
  if (c.tensors.weight.empty()) {
    return std::abs(ResolveZeroPoints(c).weight - middle) > kNarrowWeightReach;
  }
  return std::ranges::any_of(c.tensors.weight, [&](double code) {
    const auto offset = static_cast<int64_t>(code) - middle;
    return offset % 2 != 0 || std::abs(offset) > kNarrowWeightReach;
  });
}

void CheckRelations(std::span<Attempt> attempts, const Variant& variant, Runner& runner) {
  std::deque<FollowUp> follow_ups;
  std::vector<Outcome*> outcomes;
  std::vector<Task> tasks;
  for (Attempt& attempt : attempts) {
    Outcome& outcome = attempt.judgement.outcome;
    CheckRepeat(attempt.task, variant, attempt.execution, outcome);
    for (FollowUp& follow_up :
         PlanFollowUps(attempt.solution->problem(), variant, attempt.execution, outcome)) {
      const Problem& problem = follow_ups.emplace_back(std::move(follow_up)).problem;
      tasks.push_back({&problem, RunOrder(problem.spelled)});
      outcomes.push_back(&outcome);
    }
  }
  if (tasks.empty()) return;
  const std::vector<Execution> executions = runner.Execute(variant, tasks);
  for (size_t i = 0; i < tasks.size(); ++i) follow_ups[i].conclude(executions[i], *outcomes[i]);
}

void RunRound(std::span<Attempt> attempts, const Variant& variant, Runner& runner,
              bool list_alternatives) {
  std::vector<Task> tasks;
  tasks.reserve(attempts.size());
  for (Attempt& attempt : attempts) {
    attempt.task = {&attempt.solution->problem(), RunOrder(attempt.concrete), list_alternatives};
    tasks.push_back(attempt.task);
  }
  std::vector<Execution> executions = runner.Execute(variant, tasks);
  for (size_t i = 0; i < attempts.size(); ++i) {
    Attempt& attempt = attempts[i];
    attempt.execution = std::move(executions[i]);
    attempt.judgement = Judge(attempt.task, variant, attempt.execution, *attempt.solution);
  }
  CheckRelations(attempts, variant, runner);
  for (Attempt& attempt : attempts) {
    Outcome& outcome = attempt.judgement.outcome;
    const bool narrow = attempt.execution.numerics.value_or(variant.numerics).narrow_int8;
    if (outcome.verdict == Verdict::kWrongValues && narrow && ExceedsNarrowInt8(attempt.concrete)) {
      outcome.verdict = Verdict::kUnsupported;
      outcome.reason = "the given weights are outside the range that it declares to be exact";
    }
    if (outcome.verdict > Verdict::kUnsupported) outcome.failing = attempt.concrete;
  }
}

// An allowance that comes with the operator is known only once the case has run on data that may
// not suit it: too wide to be judged, or too large for a bound to show a dropped tap.
std::optional<Attempt> Renarrowed(const Attempt& done) {
  const Verdict verdict = done.judgement.outcome.verdict;
  if (!done.execution.numerics || !done.execution.ok()) return std::nullopt;
  Case narrowed = Narrowed(done.concrete, *done.execution.numerics);
  const bool was_too_wide = narrowed.data.full_range != done.concrete.data.full_range;
  const bool again = IsRight(verdict) ? narrowed.data.magnitude != done.concrete.data.magnitude
                                      : verdict == Verdict::kWrongValues && was_too_wide;
  if (!again) return std::nullopt;
  return Attempt{done.owner, std::move(narrowed), done.refills};
}

// The attempt that `done` leads to, if it passed: a refill if it was blind, or the next pass.
std::optional<Attempt> Successor(const Attempt& done, const Case& original, bool blind,
                                 const Numerics& numerics) {
  if (blind && done.refills < kMaxRefills && original.tensors.empty()) {
    Case refilled = done.concrete;
    PinZeroPoints(refilled);
    ++refilled.seed;
    return Attempt{done.owner, std::move(refilled), done.refills + 1};
  }
  if (original.data.sparse_pass) return std::nullopt;
  const int64_t pass = done.concrete.data.sparse_pass.value_or(0) + 1;
  if (pass >= CountSparsePasses(original)) return std::nullopt;
  Attempt next{done.owner, Narrowed(original, numerics)};
  next.concrete.data.sparse_pass = pass;
  return next;
}

// Runs every attempt that the cases need, and calls `finish` with each case's last.
template <typename Solve, typename Finish>
void RunAll(std::span<const Case> cases, const Variant& variant, Runner& runner,
            bool list_alternatives, Solve solve, Finish finish) {
  std::deque<Attempt> waiting;
  for (size_t i = 0; i < cases.size(); ++i)
    waiting.push_back({i, Narrowed(cases[i], variant.numerics)});
  std::vector<bool> stayed_blind(cases.size());
  while (!waiting.empty()) {
    std::vector<Attempt> round;
    round.reserve(waiting.size());
    for (int64_t products = 0; !waiting.empty() && products < kProductsPerRound;
         waiting.pop_front()) {
      Attempt& attempt = round.emplace_back(std::move(waiting.front()));
      attempt.solution = solve(attempt.concrete);
      products += Products(attempt.solution->problem().graphs);
    }
    RunRound(round, variant, runner, list_alternatives);
    for (Attempt& attempt : round) {
      Outcome& outcome = attempt.judgement.outcome;
      std::optional<Attempt> next = Renarrowed(attempt);
      if (!next && IsRight(outcome.verdict) && attempt.execution.ok()) {
        next = Successor(attempt, cases[attempt.owner], outcome.blind, variant.numerics);
        if (outcome.blind && (!next || next->refills == 0)) stayed_blind[attempt.owner] = true;
        outcome.blind = stayed_blind[attempt.owner];
      }
      if (next) {
        waiting.push_back(*std::move(next));
      } else {
        finish(attempt);
      }
    }
  }
}

}  // namespace

std::vector<Outcome> ReferenceOracle::Check(std::span<const Case> cases, const Variant& variant,
                                            Runner& runner, bool list_alternatives) const {
  std::vector<Outcome> outcomes(cases.size());
  const auto solve = [this](const Case& c) {
    return recent_ ? recent_->Of(c) : std::make_shared<Solution>(c, FastReference);
  };
  RunAll(cases, variant, runner, list_alternatives, solve,
         [&](Attempt& last) { outcomes[last.owner] = std::move(last.judgement.outcome); });
  return outcomes;
}

Evidence ReferenceOracle::Examine(const Case& c, const Variant& variant, Runner& runner) const {
  Evidence evidence;
  const auto solve = [](const Case& concrete) {
    return std::make_shared<Solution>(concrete, PlainReference);
  };
  RunAll({&c, 1}, variant, runner, false, solve, [&](Attempt& last) {
    const Problem& problem = last.solution->problem();
    const Execution& execution = last.execution;
    const Numerics numerics = execution.numerics.value_or(variant.numerics);
    evidence.outcome = std::move(last.judgement.outcome);
    if (last.judgement.prediction) evidence.expected = last.judgement.prediction->expected;
    if (evidence.expected.empty() && IsFailure(evidence.outcome.verdict)) {
      evidence.expected = Predict(problem, numerics, execution.quantization).expected;
    }
    if (!last.judgement.wrong) return;
    const auto [run, output] = *last.judgement.wrong;
    const size_t input = last.task.inputs[run];
    const Tensor& actual = execution.runs[run].outputs[output];
    Mismatch mismatch{input, output, evidence.expected[input][output], actual.shape,
                      actual.Values()};
    if (evidence.outcome.verdict == Verdict::kWrongValues) {
      mismatch.where = run == input ? Locate(problem, mismatch) : "only on the second run";
      mismatch.instead = Diagnose(problem, numerics, execution, run, mismatch);
    }
    evidence.mismatch = std::move(mismatch);
  });
  return evidence;
}

std::unique_ptr<Oracle> ReferenceOracle::Remembering() const {
  auto oracle = std::make_unique<ReferenceOracle>();
  oracle->recent_ = std::make_shared<RecentSolutions>(FastReference);
  return oracle;
}

Problem ReferenceOracle::Fill(const Case& c) const { return convfuzz::Fill(c); }

}  // namespace convfuzz

#include "harness/check/checker.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "harness/check/relations.h"
#include "harness/system/error.h"
#include "oracles/fill.h"
#include "oracles/judge.h"
#include "oracles/locate.h"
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
  // Winograd's bound grows with the largest operands.
  if (numerics.winograd_growth > 0) c.data.magnitude = 1;
  return c;
}

// The case without its impossible inputs, if it has both kinds.
std::optional<Case> PossiblePart(const Case& c, const Problem& problem) {
  if (IsPossible(problem.graphs) || c.IsInvalid()) return std::nullopt;
  std::vector<size_t> possible;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (problem.graphs[i].conv.IsPossible()) possible.push_back(i);
  }
  return possible.empty() ? std::nullopt : std::optional(OnInputs(c, possible));
}

// The case without its special values, if the seed places any.
std::optional<Case> FinitePart(Case c) {
  if (std::exchange(c.data.special, {}).empty() || !c.tensors.empty()) return std::nullopt;
  return c;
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
    if (outcome.verdict > Verdict::kUnsupported) outcome.failing = attempt.concrete;
  }
}

// An allowance that comes with the operator is known only once the case has run, on data that may
// be too large for its bound to show a dropped tap.
std::optional<Attempt> Renarrowed(const Attempt& done) {
  if (!done.execution.numerics || !done.execution.ok()) return std::nullopt;
  Case narrowed = Narrowed(done.concrete, *done.execution.numerics);
  if (narrowed.data.magnitude == done.concrete.data.magnitude) return std::nullopt;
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
  if (original.data.sparse_pass || original.IsInvalid()) return std::nullopt;
  const int64_t pass = done.concrete.data.sparse_pass.value_or(0) + 1;
  if (pass >= CountSparsePasses(original)) return std::nullopt;
  Attempt next{done.owner, Narrowed(original, numerics)};
  next.concrete.data.sparse_pass = pass;
  return next;
}

// What the earlier attempts at one case have shown.
struct Progression {
  const Case* original = nullptr;  // Once the whole has been judged, `part`.
  std::unique_ptr<Case> part;
  bool stayed_blind = false;
  std::string allowance;
  std::unique_ptr<Attempt> whole;  // The attempt that `part` is a part of.
};

// The next attempt, unless `done` settles its case.
std::optional<Attempt> Advance(Attempt& done, Progression& so_far, const Variant& variant,
                               bool refills) {
  Outcome& outcome = done.judgement.outcome;
  // A backend may decline a case whole for one input. And wrong values are better shown on a case
  // that it need not decline at all.
  if (outcome.verdict == Verdict::kRejected || done.judgement.mismatch) {
    std::optional<Case> part = PossiblePart(done.concrete, done.solution->problem());
    // And on numbers, where that is possible, since one bug then looks the same in all its cases.
    if (!part && done.judgement.mismatch) part = FinitePart(done.concrete);
    if (!part) return std::nullopt;
    so_far.part = std::make_unique<Case>(*part);
    so_far.original = so_far.part.get();
    Attempt next{done.owner, *std::move(part)};
    so_far.whole = std::make_unique<Attempt>(std::move(done));
    return next;
  }
  if (!IsRight(outcome.verdict)) return std::nullopt;
  if (std::optional<Attempt> again = Renarrowed(done)) return again;
  std::optional<Attempt> next =
      Successor(done, *so_far.original, outcome.blind && refills, variant.numerics);
  so_far.stayed_blind |= outcome.blind && (!next || next->refills == 0);
  outcome.blind = so_far.stayed_blind;
  if (outcome.verdict == Verdict::kAllowed) so_far.allowance = outcome.reason;
  if (outcome.verdict == Verdict::kPass && !so_far.allowance.empty()) {
    outcome.verdict = Verdict::kAllowed;
    outcome.reason = so_far.allowance;
  }
  return next;
}

// Runs every attempt that the cases need, and calls `finish` with the one that decides each.
template <typename Solve, typename Finish>
void RunAll(std::span<const Case> cases, const Variant& variant, Runner& runner,
            bool list_alternatives, bool refills, Solve solve, Finish finish) {
  std::deque<Attempt> waiting;
  std::vector<Progression> progressions(cases.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    waiting.push_back({i, Narrowed(cases[i], variant.numerics)});
    progressions[i].original = &cases[i];
  }
  while (!waiting.empty()) {
    std::vector<Attempt> round;
    round.reserve(waiting.size());
    for (int64_t products = 0; !waiting.empty() && products < kProductsPerRound;
         waiting.pop_front()) {
      Attempt& attempt = round.emplace_back(std::move(waiting.front()));
      attempt.solution = solve(attempt.concrete);
      const Problem& problem = attempt.solution->problem();
      products += problem.IsHeld() ? Products(problem.graphs) : kProductsPerRound;
    }
    RunRound(round, variant, runner, list_alternatives);
    for (Attempt& attempt : round) {
      Progression& so_far = progressions[attempt.owner];
      if (std::optional<Attempt> next = Advance(attempt, so_far, variant, refills)) {
        waiting.push_back(*std::move(next));
      } else {
        finish(so_far.whole && !attempt.judgement.outcome.failing ? *so_far.whole : attempt);
      }
    }
  }
}

}  // namespace

std::vector<Outcome> Checker::Check(std::span<const Case> cases, const Variant& variant,
                                    Runner& runner, bool list_alternatives) const {
  std::vector<Outcome> outcomes(cases.size());
  const auto solve = [this](const Case& c) {
    return recent_ ? recent_->Of(c) : std::make_shared<Solution>(Fill(c), FastReference);
  };
  RunAll(cases, variant, runner, list_alternatives, refills_, solve,
         [&](Attempt& last) { outcomes[last.owner] = std::move(last.judgement.outcome); });
  // A failing case may have damaged its process. A worker's own errors count only in a sound one.
  if (std::ranges::none_of(outcomes, IsFailure, &Outcome::verdict)) return outcomes;
  // And one convolution of a shared model can spoil the others' results, which no case would show.
  for (size_t i = 0; i < cases.size() && cases.size() > 1; ++i) {
    const Verdict verdict = outcomes[i].verdict;
    const bool is_quiet = verdict == Verdict::kWrongValues || verdict == Verdict::kWrongShape;
    if (is_quiet && runner.Batches() && !trusts_batches_)
      outcomes[i] = CheckOne(*outcomes[i].failing, variant, runner);
  }
  std::vector<size_t> places;
  std::vector<Case> doubtful;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (outcomes[i].verdict != Verdict::kHarnessError) continue;
    places.push_back(i);
    doubtful.push_back(cases[i]);
  }
  if (doubtful.empty()) return outcomes;
  runner.Restart();
  std::vector<Outcome> again = Check(doubtful, variant, runner, list_alternatives);
  for (size_t i = 0; i < places.size(); ++i) outcomes[places[i]] = std::move(again[i]);
  return outcomes;
}

Evidence Checker::Examine(const Case& c, const Variant& variant, Runner& runner) const {
  Evidence evidence;
  const auto solve = [](const Case& concrete) {
    return std::make_shared<Solution>(Fill(concrete), PlainReference);
  };
  RunAll({&c, 1}, variant, runner, false, refills_, solve, [&](Attempt& last) {
    const Problem& problem = last.solution->problem();
    const Execution& execution = last.execution;
    const Numerics numerics = execution.numerics.value_or(variant.numerics);
    evidence.outcome = std::move(last.judgement.outcome);
    if (last.judgement.prediction) evidence.expected = last.judgement.prediction->expected;
    const bool has_answer = HasAnswer(problem.spelled) && !IsStreamed(problem.spelled);
    if (evidence.expected.empty() && has_answer && IsFailure(evidence.outcome.verdict)) {
      try {
        evidence.expected = Predict(problem, numerics, execution.quantization).expected;
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
        // The scales of an operator that has failed need not fit its problem.
      }
    }
    if (!IsPossible(problem.graphs)) evidence.expected.clear();
    evidence.mismatch = std::move(last.judgement.mismatch);
    if (evidence.mismatch && evidence.mismatch->where.empty() &&
        evidence.outcome.verdict == Verdict::kWrongValues)
      evidence.mismatch->where = Locate(problem, *evidence.mismatch);
  });
  return evidence;
}

Checker Checker::WithoutRefills() const {
  Checker checker = *this;
  checker.refills_ = false;
  return checker;
}

Checker Checker::TrustingBatches() const {
  Checker checker = *this;
  checker.trusts_batches_ = true;
  return checker;
}

Checker Checker::Remembering() {
  Checker checker;
  checker.recent_ = std::make_shared<RecentSolutions>(FastReference);
  return checker;
}

}  // namespace convfuzz

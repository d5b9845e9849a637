#include "harness/triage/prober.h"

#include <algorithm>
#include <ranges>

#include "harness/triage/minimize.h"
#include "harness/triage/retrace.h"

namespace convfuzz {
namespace {

// Shrinking, and then explaining, each stop after this long. They take about a second, unless a
// library needs seconds to compile every case near the failure.
constexpr double kStepSeconds = 12;
constexpr double kStepRuns = 600;  // Or as long as this many ordinary cases take.
// Or this many runs of a model's layer, whose values must be searched for the part that matters.
constexpr double kCroppingRuns = 100;
// The search starts a new worker after a batch in which it has seen damage.
constexpr int kReachOfDamage = 32;
// A commoner trigger holds for some case of nearly every batch.
constexpr double kRareDamageBits = 4;
// Wider, most candidates would be outdated by one that fails before them.
constexpr size_t kWidestShrink = 12;

}  // namespace

Effort Effort::For(const Budget& budget, Verdict kind) {
  if (kind == Verdict::kHang) return {1, 3, 2, 0, 0, 1, budget.IsTight() ? 0U : 8U};
  return {.confirmations = budget.IsTight() ? 1 : 4,
          .rate_runs = budget.Runs(1, 4, 24),
          .tries_per_trait = budget.Runs(0.3, 3, 16),
          .reviews = budget.Runs(0.05, 0, 3),
          .refills = budget.Runs(0.1, 1, 3),
          .survey_rounds = budget.Runs(0.1, 1, 3),
          .survey_cases = static_cast<size_t>(budget.Runs(0.5, 4, 24))};
}

// Steps of four keep what else the seed decides, such as whether the last input is run twice.
Case Reseeded(Case c, uint64_t step) {
  c.tensors = {};
  PinZeroPoints(c);
  c.seed += 4 * step;
  return c;
}

Prober::Prober(const Failure& failure, const Target& target, const Checker& checker,
               const Limits& limits, const Causes& causes)
    : failure_(failure),
      checker_(checker),
      causes_(causes),
      batch_(target.description.batch),
      budget_(target.budget()),
      effort_(Effort::For(budget_, failure.signature.kind)),
      patient_(target, limits),
      impatient_(target, Impatient(limits, target)),
      // Where a worker takes seconds to start, one serves every step.
      runner_(!budget_.AffordsRestarts() && failure.signature.kind != Verdict::kHang ? patient_
                                                                                     : impatient_) {
}

// Slow backends and hangs have their few runs counted instead.
bool Prober::IsOutOfTime() const {
  return effort_.confirmations > 1 &&
         step_.Seconds() > std::max({kStepSeconds, kStepRuns * budget_.case_seconds,
                                     kCroppingRuns * model_seconds_});
}

Outcome Prober::CheckFresh(const Case& c, Runner& runner) {
  ReplayHistory(history_, failure_.variant, runner);
  return checker_.CheckOne(c, failure_.variant, runner);
}

double Prober::MeasureRate(const Case& c) {
  int runs = 0;
  int failures = 0;
  while (runs < (failures == runs ? effort_.confirmations : effort_.rate_runs)) {
    ++runs;
    const Outcome outcome = CheckFresh(c, patient_);
    failures += IsSame(outcome) ? 1 : 0;
    Note(outcome);
  }
  return static_cast<double>(failures) / runs;
}

double Prober::Confirm(const Case& c) {
  const Stopwatch confirming;
  double rate = MeasureRate(c);
  if (c.tensors.from_model) model_seconds_ = confirming.Seconds() / effort_.confirmations;
  if (rate == 0 && failure_.history.count > 0 && FindHistory(c)) {
    fresh_ = true;
    rate = MeasureRate(c);
  }
  if (rate == 0) history_ = LikelyDamage();
  // Enough that a failing case passes all its repeats about one time in twenty.
  if (rate > 0 && rate < 1) repeats_ = std::min(12, static_cast<int>(3 / rate));
  return rate;
}

// The latest case before a crash that lies where another cause is known to damage memory.
std::vector<Trial> Prober::LikelyDamage() const {
  const std::vector<Trial> history = failure_.history.Trials();
  if (failure_.signature.kind != Verdict::kCrash) return {};
  for (const Trial& trial : history | std::views::reverse | std::views::take(kReachOfDamage)) {
    const auto damages = [&](const Cause& cause) {
      const Facet& facet = cause.facet;
      return facet.MayDamage() && facet.trigger.Surprise() >= kRareDamageBits &&
             facet.trigger.Holds(trial.spelled);
    };
    if (std::ranges::any_of(causes_, damages)) return {trial};
  }
  return {};
}

bool Prober::FindHistory(const Case& c) {
  const std::vector<Trial> all = failure_.history.Trials();
  const auto fails_after = [&](const std::vector<bool>& kept) {
    history_.clear();
    for (size_t i = 0; i < all.size(); ++i) {
      if (kept[i]) history_.push_back(all[i]);
    }
    return IsSame(CheckFresh(c, runner_));
  };
  if (!fails_after(std::vector(all.size(), true))) {
    history_.clear();
    return false;
  }
  // A failure that needs much of its history is not worth a run for each case in it.
  int runs_left = 5 * effort_.rate_runs;
  fails_after(MinimizeSubset(all.size(), [&](const std::vector<bool>& kept) {
    return runs_left-- > 0 && fails_after(kept);
  }));
  for (size_t i = 0; i < history_.size() && history_.size() <= 2; ++i) {
    Case& earlier = history_[i].spelled;
    earlier = Minimize(earlier, [&](const Case& candidate) {
      earlier = candidate;
      return IsSame(CheckFresh(c, runner_));
    });
  }
  return true;
}

void Prober::Note(const Outcome& outcome) {
  // Under the shortened limit a hang proves nothing.
  if (!IsFailure(outcome.verdict) || IsSame(outcome) || outcome.verdict == Verdict::kHang) return;
  if (!others_.contains(Signature::Of(outcome))) Note(Failure::Of(outcome, failure_.variant));
}

void Prober::Note(Failure other) {
  if (others_.contains(other.signature) || SeemsExplained(other, causes_)) return;
  other.history = other.history.Copy();
  other.seconds = failure_.seconds;
  other.hops = failure_.hops + 1;
  others_.emplace(other.signature, std::move(other));
}

Probe Prober::Classify(const Outcome& outcome) {
  Note(outcome);
  const bool is_another_cause = IsFailure(outcome.verdict) && !causes_.empty() &&
                                SeemsExplained(Failure::Of(outcome, failure_.variant), causes_);
  if (IsSame(outcome)) return is_another_cause ? Probe::kSaysNothing : Probe::kFails;
  const Signature signature = Signature::Of(outcome);
  if (MayShareCause(signature.kind, failure_.signature.kind) &&
      signature.symptom == failure_.signature.symptom) {
    return is_another_cause ? Probe::kSaysNothing : Probe::kFailsElsewhere;
  }
  // Even a blind pass counts: leaving it out could only widen the trigger.
  if (!IsRight(outcome.verdict)) return Probe::kSaysNothing;
  const std::string& family = failure_.signature.family;
  return family.empty() || family == signature.family ? Probe::kPasses : Probe::kPassesElsewhere;
}

std::vector<Probe> Prober::ProbeAll(std::span<const Case> cases) {
  std::vector<Probe> probes;
  if (IsOutOfTime()) return std::vector(cases.size(), Probe::kSaysNothing);
  if (!fresh_ && repeats_ == 1) {
    const Checker checker = budget_.IsTight() ? checker_.TrustingBatches() : checker_;
    const std::vector<Outcome> outcomes = checker.Check(cases, failure_.variant, runner_, false);
    for (const Outcome& outcome : outcomes) probes.push_back(Classify(outcome));
    return probes;
  }
  for (const Case& c : cases) {
    Probe probe = Probe::kPasses;
    for (int i = 0; i < repeats_ && Passed(probe); ++i) {
      probe = Classify(fresh_ ? CheckFresh(c, runner_)
                              : checker_.CheckOne(c, failure_.variant, runner_));
    }
    probes.push_back(probe);
  }
  return probes;
}

std::vector<bool> Prober::WhichFail(std::span<const Case> cases) {
  std::vector<bool> failed;
  for (const Probe probe : ProbeAll(cases)) failed.push_back(probe == Probe::kFails);
  return failed;
}

// Any other failure spoils the model that its candidate shares.
size_t Prober::Width() const {
  const Verdict kind = failure_.signature.kind;
  const bool is_quiet = kind == Verdict::kWrongValues || kind == Verdict::kWrongShape;
  return is_quiet && is_steady() ? std::min(batch_, kWidestShrink) : 1;
}

std::vector<Probe> Prober::ProbeWithMoreData(std::span<const Case> cases) {
  std::vector<Probe> probes = ProbeAll(cases);
  if (failure_.signature.kind != Verdict::kWrongValues) return probes;
  for (int refill = 1; refill <= effort_.refills; ++refill) {
    std::vector<Case> again;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (Passed(probes[i])) again.push_back(Reseeded(cases[i], refill));
    }
    const std::vector<Probe> results = ProbeAll(again);
    auto result = results.begin();
    for (Probe& probe : probes) {
      if (Passed(probe)) probe = *result++;
    }
  }
  return probes;
}

Evidence Prober::Examine(const Case& c) {
  Evidence evidence;
  for (int i = 0; i < repeats_ && !IsSame(evidence.outcome); ++i) {
    // The case is confirmed already, so a dear new worker is not needed.
    if (budget_.AffordsRestarts() || fresh_ || i > 0)
      ReplayHistory(history_, failure_.variant, patient_);
    evidence = checker_.Examine(c, failure_.variant, patient_);
  }
  if (budget_.AffordsRestarts()) patient_.Restart();
  return evidence;
}

std::vector<Failure> Prober::TakeOthers() {
  std::vector<Failure> others;
  for (auto& [signature, failure] : std::exchange(others_, {}))
    others.push_back(std::move(failure));
  return others;
}

}  // namespace convfuzz

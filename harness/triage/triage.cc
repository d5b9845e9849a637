#include "harness/triage/triage.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "harness/triage/bounds.h"
#include "harness/triage/evidence.h"
#include "harness/triage/minimize.h"
#include "harness/triage/retrace.h"
#include "harness/triage/survey.h"
#include "harness/worker/selection.h"
#include "harness/worker/stopwatch.h"

namespace convfuzz {
namespace {

// Shrinking, and then explaining, each stop after this long. They take about a second, unless a
// library needs seconds to compile every case near the failure.
constexpr double kStepSeconds = 12;
constexpr int kMostHops = 3;
// The search starts a new worker after a batch in which it has seen damage.
constexpr int kReachOfDamage = 32;
// A commoner trigger holds for some case of nearly every batch.
constexpr double kRareDamageBits = 4;
constexpr double kSurveySeconds = 4;
constexpr int64_t kMaxExplicitElements = 256;

// How many runs each step may spend.
struct Effort {
  int confirmations;  // That must all fail for a failure to count as steady.
  int rate_runs;      // For a failure that is not.
  int tries_per_trait;
  int reviews;
  int refills;  // Of a neighbour that passes.
  int survey_rounds;
  size_t survey_cases;  // In each round.
};

// Going by the worker's own word on its speed keeps a finding independent of the machine's load.
Effort EffortFor(const Description& backend, Verdict kind) {
  if (kind == Verdict::kHang) return {1, 3, 2, 0, 0, 1, backend.IsSlow() ? 0U : 8U};
  return backend.IsSlow() ? Effort{1, 4, 3, 0, 1, 1, 4} : Effort{4, 24, 16, 3, 3, 3, 24};
}

// Steps of four keep what else the seed decides, such as whether the last input is run twice.
Case Reseeded(Case c, uint64_t step) {
  c.tensors = {};
  PinZeroPoints(c);
  c.seed += 4 * step;
  return c;
}

class Triager {
 public:
  Triager(const Failure& failure, const Target& target, const Oracle& oracle, const Limits& limits,
          const Causes& causes)
      : failure_(failure),
        oracle_(oracle),
        causes_(causes),
        slow_(target.description.IsSlow()),
        effort_(EffortFor(target.description, failure.signature.kind)),
        patient_(target, limits),
        impatient_(target, Impatient(limits, target.description)),
        // A framework takes seconds to start, so one worker serves every step there.
        runner_(target.description.IsSlow() && failure.signature.kind != Verdict::kHang
                    ? patient_
                    : impatient_),
        finding_(Finding::Untriaged(failure, target.description)) {}

  TriageResult Run() && {
    Case minimal = failure_.spelled;
    minimal.found_on.reset();
    bool is_explained = true;
    if (Confirm(minimal)) {
      step_ = {};
      minimal = Shrink(minimal);
      step_ = {};
      const auto probe = [this](std::span<const Case> cases) { return ProbeWithMoreData(cases); };
      finding_.trigger = FindTrigger(minimal, repeats_ > 1 ? 4 : effort_.tries_per_trait,
                                     repeats_ > 1 ? 0 : effort_.reviews, probe);
      is_explained = !IsOutOfTime();
      if (!fresh_ && repeats_ == 1)
        AddBounds(finding_.trigger, minimal, effort_.confirmations > 1, probe);
      minimal = ShrinkData(minimal);
    }
    const Outcome witnessed = Explain(minimal);
    finding_.triaged = true;
    if (finding_.HasTrigger()) Record(witnessed, is_explained);
    finding_.id = MakeId(finding_);
    TriageResult result{.finding = std::move(finding_), .is_explained = is_explained};
    // A finding with no trigger accounts for nothing. After damage to the heap, each of them could
    // lead to the next without end.
    if (failure_.hops >= (result.finding.HasTrigger() ? kMostHops : 1)) others_.clear();
    for (auto& [signature, failure] : others_) result.met_on_the_way.push_back(std::move(failure));
    return result;
  }

 private:
  // Slow backends and hangs have their few runs counted instead.
  bool IsOutOfTime() const { return effort_.confirmations > 1 && step_.Seconds() > kStepSeconds; }

  bool IsSame(const Outcome& outcome) const { return Signature::Of(outcome) == failure_.signature; }

  Outcome CheckFresh(const Case& c, Runner& runner) {
    ReplayHistory(finding_.history, failure_.variant, oracle_, runner);
    return oracle_.CheckOne(c, failure_.variant, runner);
  }

  double MeasureRate(const Case& c) {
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

  // Finds the conditions under which the failure repeats. Returns false if there are none.
  bool Confirm(const Case& c) {
    finding_.rate = MeasureRate(c);
    if (finding_.rate == 0 && failure_.history.count > 0 && FindHistory(c)) {
      fresh_ = true;
      finding_.rate = MeasureRate(c);
    }
    if (finding_.rate == 0) finding_.history = LikelyDamage();
    // Enough that a failing case passes all its repeats about one time in twenty.
    if (finding_.rate > 0 && finding_.rate < 1)
      repeats_ = std::min(12, static_cast<int>(3 / finding_.rate));
    return finding_.rate > 0;
  }

  // The latest case before a crash that lies where another cause is known to damage memory.
  std::vector<Trial> LikelyDamage() const {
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

  bool FindHistory(const Case& c) {
    const std::vector<Trial> all = failure_.history.Trials();
    const auto fails_after = [&](const std::vector<bool>& kept) {
      finding_.history.clear();
      for (size_t i = 0; i < all.size(); ++i) {
        if (kept[i]) finding_.history.push_back(all[i]);
      }
      return IsSame(CheckFresh(c, runner_));
    };
    if (!fails_after(std::vector(all.size(), true))) {
      finding_.history.clear();
      return false;
    }
    // A failure that needs much of its history is not worth a run for each case in it.
    int runs_left = 5 * effort_.rate_runs;
    fails_after(MinimizeSubset(all.size(), [&](const std::vector<bool>& kept) {
      return runs_left-- > 0 && fails_after(kept);
    }));
    for (size_t i = 0; i < finding_.history.size() && finding_.history.size() <= 2; ++i) {
      Case& earlier = finding_.history[i].spelled;
      earlier = Minimize(earlier, [&](const Case& candidate) {
        earlier = candidate;
        return IsSame(CheckFresh(c, runner_));
      });
    }
    return true;
  }

  void Note(const Outcome& outcome) {
    // Under the shortened limit a hang proves nothing.
    if (!IsFailure(outcome.verdict) || IsSame(outcome) || outcome.verdict == Verdict::kHang) return;
    if (!others_.contains(Signature::Of(outcome))) Note(Failure::Of(outcome, failure_.variant));
  }

  void Note(Failure other) {
    if (others_.contains(other.signature) || SeemsExplained(other, causes_)) return;
    other.history = other.history.Copy();
    other.seconds = failure_.seconds;
    other.hops = failure_.hops + 1;
    others_.emplace(other.signature, std::move(other));
  }

  Probe Classify(const Outcome& outcome) {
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

  std::vector<Probe> ProbeAll(std::span<const Case> cases) {
    std::vector<Probe> probes;
    if (IsOutOfTime()) return std::vector(cases.size(), Probe::kSaysNothing);
    if (!fresh_ && repeats_ == 1) {
      const std::vector<Outcome> outcomes = oracle_.Check(cases, failure_.variant, runner_, false);
      for (const Outcome& outcome : outcomes) probes.push_back(Classify(outcome));
      return probes;
    }
    for (const Case& c : cases) {
      Probe probe = Probe::kPasses;
      for (int i = 0; i < repeats_ && Passed(probe); ++i) {
        probe = Classify(fresh_ ? CheckFresh(c, runner_)
                                : oracle_.CheckOne(c, failure_.variant, runner_));
      }
      probes.push_back(probe);
    }
    return probes;
  }

  // With only a few small numbers, a wrong computation often gives the right answer by luck.
  std::vector<Probe> ProbeWithMoreData(std::span<const Case> cases) {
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

  bool StillFails(const Case& c) { return ProbeAll({&c, 1})[0] == Probe::kFails; }

  Case Shrink(const Case& original) {
    for (;;) {
      Case minimal = Minimize(original, [this](const Case& c) { return StillFails(c); });
      const double rate = MeasureRate(minimal);
      if (rate >= finding_.rate / 2) {
        finding_.rate = rate;
        return minimal;
      }
      // A candidate failed only through what earlier ones left behind in the worker.
      if (std::exchange(fresh_, true)) return original;
    }
  }

  // Where the failure depends on the values, writes them out and zeroes all that play no part.
  Case ShrinkData(const Case& c) {
    if (failure_.signature.kind != Verdict::kWrongValues || effort_.confirmations == 1 ||
        repeats_ > 1) {
      return c;
    }
    const Problem problem = oracle_.Fill(c);
    Case given = c;
    given.tensors.weight = problem.weight.Values();
    given.tensors.inputs.clear();
    for (const Tensor& input : problem.inputs) given.tensors.inputs.push_back(input.Values());
    int64_t elements = std::ssize(given.tensors.weight);
    for (const auto& input : given.tensors.inputs) elements += std::ssize(input);
    if (elements > kMaxExplicitElements) return c;
    int other_seeds_that_fail = 0;
    for (uint64_t offset = 1; offset <= 6; ++offset) {
      other_seeds_that_fail += StillFails(Reseeded(c, offset)) ? 1 : 0;
    }
    if (other_seeds_that_fail > 2 || !StillFails(given)) return c;
    const auto zeroed = [&](const std::vector<bool>& kept) {
      Case sparse = given;
      auto flag = kept.begin();
      for (double& value : sparse.tensors.weight) {
        if (!*flag++) value = problem.weight.quantization.zero_point;
      }
      for (auto& input : sparse.tensors.inputs) {
        for (double& value : input) {
          if (!*flag++) value = problem.inputs[0].quantization.zero_point;
        }
      }
      return sparse;
    };
    const Case sparse = zeroed(MinimizeSubset(
        elements, [&](const std::vector<bool>& kept) { return StillFails(zeroed(kept)); }));
    return MeasureRate(sparse) == 1 ? sparse : c;
  }

  Outcome Explain(const Case& minimal) {
    Evidence evidence;
    for (int i = 0; i < repeats_ && !IsSame(evidence.outcome); ++i) {
      // The case is confirmed already, and a framework is slow to start.
      if (!slow_ || fresh_ || i > 0)
        ReplayHistory(finding_.history, failure_.variant, oracle_, patient_);
      evidence = oracle_.Examine(minimal, failure_.variant, patient_);
    }
    finding_.minimal = minimal;
    if (!slow_) patient_.Restart();
    AddEvidence(finding_, evidence, failure_.variant, oracle_, patient_);
    return evidence.outcome;
  }

  // Makes the finding's facet.
  void Record(const Outcome& witnessed, bool is_explained) {
    Facet facet = finding_.BareFacet();
    facet.trigger = finding_.trigger.condition;
    // A slow backend has had too few neighbours to tell which traits only choose the
    // implementation.
    if (!slow_) facet.core = finding_.trigger.core;
    facet.cures = finding_.trigger.cures;
    // A trigger that was cut short may lack a trait, and would then swallow other bugs.
    if (!is_explained) {
      facet.trigger.traits.present = TraitsOf(finding_.minimal);
      facet.core.reset();
    }
    if (IsSame(witnessed) && failure_.signature.kind != Verdict::kHarnessError) {
      std::vector<Failure> seen = {Failure::Of(witnessed, failure_.variant)};
      if (facet.trigger.Holds(failure_.spelled)) seen.push_back(failure_);
      const Stopwatch surveying;
      const SurveyEffort effort{repeats_ > 1 || fresh_ ? 0 : effort_.survey_rounds,
                                effort_.survey_cases, slow_ ? 1U : 2U,
                                [&] { return !slow_ && surveying.Seconds() > kSurveySeconds; }};
      SurveyResult survey = Survey(facet, std::move(seen), causes_, effort, oracle_, runner_);
      for (Failure& other : survey.unexplained) {
        if (other.signature.kind != Verdict::kHang || failure_.signature.kind == Verdict::kHang)
          Note(std::move(other));
      }
      finding_.examples = std::move(survey.examples);
      for (const Contrast& contrast : finding_.trigger.contrasts) {
        if (repeats_ > 1 || !IsPossible(Resolve(contrast.passing))) continue;
        finding_.examples.push_back({contrast.passing});
        finding_.examples.back().spelled.found_on = {"", finding_.variant};
      }
      for (Example& example : finding_.examples)
        example.spelled.found_on->backend = finding_.backend;
    }
    if (is_explained) finding_.trigger.Widen(facet.trigger);
    finding_.kinds = facet.kinds;
    finding_.families = facet.families;
    finding_.facets = {std::move(facet)};
  }

  const Failure& failure_;
  const Oracle& oracle_;
  const Causes& causes_;
  bool slow_;
  Effort effort_;
  WorkerRunner patient_;
  WorkerRunner impatient_;
  WorkerRunner& runner_;
  Finding finding_;
  Stopwatch step_;
  bool fresh_ = false;  // Each candidate gets a new worker, and the history.
  int repeats_ = 1;
  std::map<Signature, Failure> others_;
};

// The same failure on the first variant that has it. Backends list their plainest first, and
// findings then name the same variant from run to run.
Failure OnPlainestVariant(Failure failure, const Target& target, const Oracle& oracle,
                          const Limits& limits, const Causes& others) {
  const Description& backend = target.description;
  const std::optional<Variant> own = BaseVariant(backend, failure.variant.options);
  if (!own || backend.IsSlow() || failure.signature.kind == Verdict::kHang) return failure;
  Options settings;
  const Options all(failure.variant.options);
  for (const std::string& key : backend.settings) {
    if (const auto value = all.Find(key)) settings.Set(key, *value);
  }
  WorkerRunner runner(target, Impatient(limits, backend));
  for (const Variant& base : backend.variants) {
    if (base.options == own->options) break;
    const Variant variant = WithOptions(base, settings.Text());
    const Outcome outcome = oracle.CheckOne(failure.spelled, variant, runner);
    if (Signature::Of(outcome) != failure.signature) continue;
    Failure moved = Failure::Of(outcome, variant);
    if (SeemsExplained(moved, others)) continue;
    moved.hops = failure.hops;
    moved.seconds = failure.seconds;
    return moved;
  }
  return failure;
}

}  // namespace

TriageResult Triage(const Failure& failure, const Target& target, const Oracle& oracle,
                    const Limits& limits, const Causes& others) {
  const Failure plainest = OnPlainestVariant(failure, target, oracle, limits, others);
  TriageResult result = Triager(plainest, target, oracle, limits, others).Run();
  result.finding.variants.insert(failure.variant.options);
  return result;
}

}  // namespace convfuzz

#include "harness/triage/triage.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "harness/system/stopwatch.h"
#include "harness/triage/bounds.h"
#include "harness/triage/evidence.h"
#include "harness/triage/minimize.h"
#include "harness/triage/ordinary.h"
#include "harness/triage/prober.h"
#include "harness/triage/retrace.h"
#include "harness/triage/survey.h"
#include "harness/triage/threshold.h"
#include "harness/worker/selection.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

constexpr int kMostHops = 3;
constexpr double kSurveySeconds = 4;
constexpr int64_t kMaxExplicitElements = 256;

class Triager {
 public:
  Triager(const Failure& failure, const Target& target, const Checker& checker,
          const Limits& limits, const Causes& causes)
      : failure_(failure),
        checker_(checker),
        causes_(causes),
        prober_(failure, target, checker, limits, causes),
        finding_(Finding::Untriaged(failure, target.description)) {}

  TriageResult Run(bool surveys) && {
    Case minimal = failure_.spelled;
    minimal.found_on.reset();
    bool is_explained = true;
    // Each run of a streamed case has a new worker, so there is nothing to confirm it against.
    const bool is_small = !IsStreamed(minimal) || ShrinkStreamed(minimal);
    finding_.rate = is_small ? prober_.Confirm(minimal) : 1;
    finding_.history = prober_.history();
    if (is_small && finding_.rate > 0) {
      prober_.StartStep();
      minimal = Shrink(minimal);
      prober_.StartStep();
      const auto probe = [this](std::span<const Case> cases) {
        return prober_.ProbeWithMoreData(cases);
      };
      finding_.trigger = FindTrigger(minimal, prober_.is_flaky() ? 4 : effort_.tries_per_trait,
                                     prober_.is_flaky() ? 0 : effort_.reviews, probe);
      is_explained = !prober_.IsOutOfTime();
      if (prober_.is_steady() && minimal.tensors.empty() && !minimal.IsInvalid())
        AddBounds(finding_.trigger, minimal, effort_.confirmations > 1, probe);
      finding_.ordinary = Grow(minimal);
      minimal = ShrinkData(minimal);
    }
    const Evidence evidence = prober_.Examine(minimal);
    finding_.minimal = minimal;
    AddEvidence(finding_, evidence, failure_.variant, prober_.patient());
    finding_.triaged = true;
    if (finding_.HasTrigger()) Record(evidence.outcome, is_explained, surveys);
    finding_.id = MakeId(finding_);
    TriageResult result{.finding = std::move(finding_), .is_explained = is_explained};
    // A finding with no trigger accounts for nothing. After damage to the heap, each of them could
    // lead to the next without end.
    if (failure_.hops < (result.finding.HasTrigger() ? kMostHops : 1))
      result.met_on_the_way = prober_.TakeOthers();
    return result;
  }

 private:
  // Returns true if a small case fails too. Otherwise the size is the trigger.
  bool ShrinkStreamed(Case& c) {
    auto [least, contrast] = FindThreshold(c, [this](const Case& smaller) {
      return prober_.IsSame(checker_.CheckOne(smaller, failure_.variant, prober_.patient()));
    });
    c = std::move(least);
    if (!contrast) return true;
    const Condition size = Condition::Parse(std::vector{contrast->trait});
    finding_.trigger = {size, {*std::move(contrast)}, size.traits.present, size.traits.present};
    return false;
  }

  Case Shrink(const Case& original) {
    for (;;) {
      Case minimal =
          Minimize(original, prober_.Width(), std::bind_front(&Prober::WhichFail, &prober_));
      const double rate = prober_.MeasureRate(minimal);
      if (rate >= finding_.rate / 2) {
        finding_.rate = rate;
        return minimal;
      }
      // A candidate failed only through what earlier ones left behind in the worker.
      if (!prober_.Isolate()) return original;
    }
  }

  // Within the trigger, since a failure outside it may be another bug's.
  std::optional<Case> Grow(const Case& minimal) {
    if (!prober_.is_steady() || !minimal.tensors.empty()) return std::nullopt;
    prober_.StartStep();
    const Condition& trigger = finding_.trigger.condition;
    Case grown = GrowOrdinary(
        minimal, [&](const Case& c) { return trigger.Holds(c) && prober_.StillFails(c); });
    const Case& original = failure_.spelled;
    if (!IsPlausible(grown) && IsPlausible(original) && original.tensors.empty() &&
        trigger.Holds(original)) {
      grown = original;
    }
    grown.found_on.reset();
    return grown;
  }

  // Where the failure depends on the values, writes them out and zeroes all that play no part.
  Case ShrinkData(const Case& c) {
    if (failure_.signature.kind != Verdict::kWrongValues || effort_.confirmations == 1 ||
        prober_.is_flaky() || c.tensors.from_model) {
      return c;
    }
    const Problem problem = Fill(c);
    Case given = c;
    given.tensors.weight = problem.weight.Values();
    given.tensors.inputs.clear();
    for (const Tensor& input : problem.inputs) given.tensors.inputs.push_back(input.Values());
    int64_t elements = std::ssize(given.tensors.weight);
    for (const auto& input : given.tensors.inputs) elements += std::ssize(input);
    if (elements > kMaxExplicitElements) return c;
    int other_seeds_that_fail = 0;
    for (uint64_t offset = 1; offset <= 6; ++offset) {
      other_seeds_that_fail += prober_.StillFails(Reseeded(c, offset)) ? 1 : 0;
    }
    if (other_seeds_that_fail > 2 || !prober_.StillFails(given)) return c;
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
        elements, [&](const std::vector<bool>& kept) { return prober_.StillFails(zeroed(kept)); }));
    return prober_.MeasureRate(sparse) == 1 ? sparse : c;
  }

  // Makes the finding's facet.
  void Record(const Outcome& witnessed, bool is_explained, bool surveys) {
    const bool tight = prober_.budget().IsTight();
    Facet facet = finding_.BareFacet();
    facet.trigger = finding_.trigger.condition;
    // A slow backend has had too few neighbours to tell which traits only choose the
    // implementation.
    if (!tight) facet.core = finding_.trigger.core;
    facet.cures = finding_.trigger.cures;
    // A trigger that was cut short may lack a trait, and would then swallow other bugs.
    if (!is_explained) {
      facet.trigger.traits.present = TraitsOf(finding_.minimal);
      facet.core.reset();
    }
    if (prober_.IsSame(witnessed) && failure_.signature.kind != Verdict::kHarnessError) {
      std::vector<Failure> seen = {Failure::Of(witnessed, failure_.variant)};
      if (facet.trigger.Holds(failure_.spelled) && !failure_.spelled.tensors.from_model)
        seen.push_back(failure_);
      const Stopwatch surveying;
      const SurveyEffort effort{surveys && prober_.is_steady() && !IsStreamed(finding_.minimal)
                                    ? effort_.survey_rounds
                                    : 0,
                                effort_.survey_cases, tight ? 1U : 2U,
                                [&] { return !tight && surveying.Seconds() > kSurveySeconds; }};
      SurveyResult survey =
          Survey(facet, std::move(seen), causes_, effort, checker_, prober_.runner());
      for (Failure& other : survey.unexplained) {
        if (other.signature.kind != Verdict::kHang || failure_.signature.kind == Verdict::kHang)
          prober_.Note(std::move(other));
      }
      finding_.examples = std::move(survey.examples);
      for (const Contrast& contrast : finding_.trigger.contrasts) {
        if (prober_.is_flaky() || !HasAnswer(contrast.passing) || IsStreamed(contrast.passing))
          continue;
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
  const Checker& checker_;
  const Causes& causes_;
  Prober prober_;
  const Effort& effort_ = prober_.effort();
  Finding finding_;
};

// The same failure on the first variant that has it. Backends list their plainest first, and
// findings then name the same variant from run to run.
Failure OnPlainestVariant(Failure failure, const Target& target, const Checker& checker,
                          const Limits& limits, const Causes& others) {
  const Description& backend = target.description;
  const std::optional<Variant> own = BaseVariant(backend, failure.variant.options);
  if (!own || target.budget().IsTight() || IsStreamed(failure.spelled) ||
      failure.signature.kind == Verdict::kHang)
    return failure;
  Options settings;
  const Options all(failure.variant.options);
  for (const std::string& key : backend.settings) {
    if (const auto value = all.Find(key)) settings.Set(key, *value);
  }
  WorkerRunner runner(target, Impatient(limits, target));
  for (const Variant& base : backend.variants) {
    if (base.options == own->options) break;
    const Variant variant = WithOptions(base, settings.Text());
    const Outcome outcome = checker.CheckOne(failure.spelled, variant, runner);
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

TriageResult Triage(const Failure& failure, const Target& target, const Checker& checker,
                    const Limits& limits, const Causes& others, bool surveys) {
  const Failure plainest = OnPlainestVariant(failure, target, checker, limits, others);
  TriageResult result = Triager(plainest, target, checker, limits, others).Run(surveys);
  result.finding.variants.insert(failure.variant.options);
  return result;
}

}  // namespace convfuzz

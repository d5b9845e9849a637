#include "harness/triage/survey.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "harness/case/graph.h"
#include "harness/generate/generator.h"
#include "harness/generate/search.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr int kProposalsPerCase = 24;
constexpr int64_t kLeastSurveyWork = 40'000;
constexpr size_t kFailingExamples = 12;
constexpr size_t kPassingExamples = 8;
// The share of the failures that must show a slip. The rest may have met another bug too.
constexpr double kShareOfASlip = 0.7;
// So many failures must have been able to show wrong values outside a place.
constexpr int kFailuresToPlace = 6;

struct Sample {
  Candidate candidate;
  Outcome outcome;
};

// The marks that fit the most failures, if that is nearly all of them.
std::set<std::string> CommonSlips(const std::vector<Failure>& failures) {
  std::map<std::string, int> fits;
  std::map<std::string, int> tells;
  int wrong = 0;
  for (const Failure& failure : failures) {
    wrong += IsWrongOutput(failure.signature.kind) ? 1 : 0;
    for (const std::string& mark : failure.diagnosis.instead.fitting) ++fits[mark];
    for (const std::string& mark : failure.diagnosis.instead.telling) ++tells[mark];
  }
  std::set<std::string> common;
  double most = std::max(2.0, kShareOfASlip * wrong);
  for (const auto& [mark, count] : fits) {
    if (count < most || 3 * tells[mark] < count ||
        !failures[0].diagnosis.instead.fitting.contains(mark)) {
      continue;
    }
    if (count > std::exchange(most, count)) common.clear();
    common.insert(mark);
  }
  return common;
}

std::set<std::string> CommonPlaces(const std::vector<Failure>& failures) {
  std::set<std::string> places = failures[0].diagnosis.where.fitting;
  std::erase_if(places, [&](const std::string& place) {
    int telling = 0;
    for (const Failure& failure : failures) {
      if (failure.signature.kind != Verdict::kWrongValues) continue;
      if (!failure.diagnosis.where.fitting.contains(place)) return true;
      telling += failure.diagnosis.where.telling.contains(place) ? 1 : 0;
    }
    return telling < kFailuresToPlace;
  });
  return places;
}

// Up to `count` of them, each for the most traits, and the implementation, that those before lack.
std::vector<const Sample*> MostVaried(std::vector<const Sample*> samples, size_t count) {
  std::vector<const Sample*> chosen;
  TraitSet covered;
  std::set<std::string> families;
  const auto gain = [&](const Sample* sample) {
    return (sample->candidate.traits & ~covered).count() +
           (families.contains(sample->outcome.path.family) ? 0 : covered.size());
  };
  while (chosen.size() < count && !samples.empty()) {
    const Sample* best = std::ranges::max(samples, {}, gain);
    if (gain(best) == 0) break;
    covered |= best->candidate.traits;
    families.insert(best->outcome.path.family);
    chosen.push_back(best);
  }
  return chosen;
}

class Surveyor {
 public:
  Surveyor(const Facet& facet, std::vector<Failure> seen, const Causes& others,
           const SurveyEffort& effort, const Checker& checker, Runner& runner)
      : own_(std::move(seen)),
        variant_(own_[0].variant),
        avoid_(AvoidedBy(variant_)),
        causes_(others),
        effort_(effort),
        checker_(checker),
        runner_(runner),
        region_{{facet.Essential()}, facet.trigger.bounds},
        possible_(HasAnswer(facet.witness)),
        work_limit_(std::max(kLeastSurveyWork, 4 * WorkOf(facet.witness))) {
    for (const Failure& failure : own_) pool_.push_back(failure.spelled);
    // Until the error is known, any of its kind is a candidate, on any implementation.
    causes_.push_back({"", facet});
    causes_.back().facet.any_family = true;
  }

  SurveyResult Run(Facet& facet) && {
    for (int round = 0; round < effort_.rounds && !effort_.is_out_of_time(); ++round) RunRound();
    std::vector<Failure> near = own_;
    std::erase_if(near, [&](auto& f) { return !facet.families.contains(f.signature.family); });
    facet.instead = CommonSlips(near.size() > 3 ? near : own_);
    std::erase_if(own_, [&](const Failure& failure) {
      const bool is_own = IsOwn(facet, failure);
      if (!is_own) result_.unexplained.push_back(failure);
      return !is_own;
    });
    if (!own_.empty()) facet.where = CommonPlaces(own_);
    for (const Failure& failure : own_) facet.Admit(failure);
    ChooseExamples(facet);
    return std::move(result_);
  }

 private:
  static bool IsOwn(const Facet& facet, const Failure& failure) {
    if (!facet.MayLackItsCheck(failure)) return false;
    if (facet.NeedsImpossible()) return failure.spelled.op == facet.witness.op;
    if (!facet.families.contains(failure.signature.family)) return facet.Resembles(failure);
    return !facet.HasOwnError() || facet.Fits(failure);
  }

  int Misses(const Candidate& c) const {
    return region_.traits.Misses(c.traits) +
           static_cast<int>(
               std::ranges::count_if(region_.bounds, [&](auto& b) { return !b.Holds(c.spelled); }));
  }

  std::optional<Candidate> Propose(int misses) {
    const Case& parent = pool_[random_.Index(pool_.size())];
    Case c = random_.Chance(0.5) ? Mutate(parent, random_)
                                 : CrossOver(parent, Generate(random_), random_);
    c.seed = random_.Between(1, 999'999);
    Candidate next = WithTraits(std::move(c));
    if (Misses(next) != misses || CountHolding(avoid_, next.traits) > 0 ||
        (possible_ && !HasAnswer(next.spelled)) || WorkOf(next.spelled) > work_limit_) {
      return std::nullopt;
    }
    return next;
  }

  // One case in four lacks a term of the trigger, in case that is no cure.
  std::vector<Candidate> Choose() {
    std::vector<Candidate> batch;
    TraitSet covered = failing_traits_;
    for (size_t i = 0; i < effort_.cases_per_round; ++i) {
      const auto merit = [&](const Candidate& c) {
        const bool is_elsewhere =
            std::any_of(causes_.begin(), causes_.end() - 1, [&](const Cause& other) {
              return other.facet.HasFamily(own_[0].signature.family) &&
                     other.facet.trigger.Holds(c.spelled, c.traits);
            });
        return std::pair(!is_elsewhere, (c.traits & ~covered).count());
      };
      std::optional<Candidate> best;
      for (int tries = 0; tries < kProposalsPerCase; ++tries) {
        std::optional<Candidate> next = Propose(i % 4 == 3 ? 1 : 0);
        if (next && (!best || merit(*next) > merit(*best))) best = std::move(next);
      }
      if (!best) continue;
      if (i % 4 != 3) covered |= best->traits;
      batch.push_back(*std::move(best));
    }
    return batch;
  }

  void RunRound() {
    const std::vector<Candidate> batch = Choose();
    std::vector<Case> cases;
    cases.reserve(batch.size());
    for (const Candidate& candidate : batch) cases.push_back(candidate.spelled);
    std::vector<Outcome> outcomes = checker_.Check(cases, variant_, runner_, false);
    for (size_t i = 0; i < batch.size() && !effort_.is_out_of_time(); ++i) {
      Outcome& outcome = outcomes[i];
      if (IsComputed(outcome.verdict) && !outcome.blind) samples_.push_back({batch[i], outcome});
      if (!IsFailure(outcome.verdict)) continue;
      Failure failure = Failure::Of(outcome, variant_);
      Attribution found = Attribute(failure, causes_, checker_, runner_, effort_.cures);
      if (found.unexplained) result_.unexplained.push_back(*std::move(found.unexplained));
      if (found.cause != &causes_.back()) continue;
      // With nothing to take out, only its own implementation is evidence.
      if (!found.verified && failure.signature != own_[0].signature) continue;
      failing_traits_ |= batch[i].traits;
      pool_.push_back(failure.spelled);
      samples_.push_back({WithTraits(failure.spelled), std::move(outcome)});
      own_.push_back(std::move(failure));
    }
  }

  // Only what a new worker repeats is kept.
  void ChooseExamples(const Facet& facet) {
    std::vector<const Sample*> failing;
    std::vector<const Sample*> passing;
    std::vector<const Sample*> beside;  // They matter if the trigger later grows to hold them.
    for (const Sample& sample : samples_) {
      if (!sample.outcome.failing) {
        (Misses(sample.candidate) == 0 ? passing : beside).push_back(&sample);
      } else if (facet.Covers(Failure::Of(sample.outcome, variant_), sample.candidate.traits)) {
        failing.push_back(&sample);
      }
    }
    std::vector<const Sample*> chosen = MostVaried(failing, kFailingExamples);
    std::ranges::copy(MostVaried(passing, kPassingExamples), std::back_inserter(chosen));
    std::ranges::copy(MostVaried(beside, kPassingExamples), std::back_inserter(chosen));
    std::vector<Case> cases;
    cases.reserve(chosen.size());
    for (const Sample* sample : chosen) cases.push_back(sample->candidate.spelled);
    if (effort_.rounds > 1) runner_.Restart();
    const std::vector<Outcome> again = checker_.Check(cases, variant_, runner_, false);
    for (size_t i = 0; i < cases.size(); ++i) {
      const Outcome& first = chosen[i]->outcome;
      if (again[i].verdict != first.verdict || again[i].path != first.path) continue;
      Example example{cases[i], first.failing ? first.verdict : Verdict::kPass};
      example.spelled.found_on = {"", variant_.options, "", first.path.name};
      const auto& [then, now] = std::tie(first.diagnosis.checksum, again[i].diagnosis.checksum);
      if (then && now && then->value == now->value && std::isfinite(then->slack) &&
          facet.kinds.size() == 1) {
        example.checksum = then->value;
      }
      result_.examples.push_back(std::move(example));
    }
  }

  std::vector<Failure> own_;
  Variant variant_;
  std::vector<TraitPattern> avoid_;
  Causes causes_;  // The facet's own is the last.
  const SurveyEffort& effort_;
  const Checker& checker_;
  Runner& runner_;
  Condition region_;
  bool possible_;
  int64_t work_limit_;
  Random random_{0};
  std::vector<Case> pool_;
  TraitSet failing_traits_;
  std::vector<Sample> samples_;
  SurveyResult result_;
};

}  // namespace

SurveyResult Survey(Facet& facet, std::vector<Failure> seen, const Causes& others,
                    const SurveyEffort& effort, const Checker& checker, Runner& runner) {
  return Surveyor(facet, std::move(seen), others, effort, checker, runner).Run(facet);
}

}  // namespace convfuzz

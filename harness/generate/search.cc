#include "harness/generate/search.h"

#include <algorithm>
#include <cmath>

#include "harness/case/validate.h"
#include "harness/generate/generator.h"
#include "harness/generate/invalid_arguments.h"
#include "harness/generate/repair.h"
#include "harness/generate/stretch.h"

namespace convfuzz {
namespace {

constexpr int kMaxTries = 400;
constexpr int kTriesBeforeKin = 6;
constexpr int64_t kCasesPerStretch = 40;
// Beside those that are drawn so. A run of one costs least, and their kinds are many.
constexpr int64_t kCasesPerInvalid = 27;
// A timed search of a framework may end after so many cases, and must have tried each kind by then.
constexpr int64_t kEarlyCases = 20'000;
constexpr int64_t kEarlyCasesPerInvalid = 4;
constexpr size_t kMaxNovel = 1024;
constexpr int64_t kMaxClimb = 150;
constexpr int64_t kFrugalClimb = 800;  // Some milliseconds.
// What a frugal search weighs a case's new triples and rare traits with, beside an untried trait.
constexpr double kWeightOfTriples = 0.7;
constexpr double kCostPerRareBit = 0.15;
// Where it fades, case n takes this many steps over n, since new triples soon run out. That is
// about a second in all.
constexpr int64_t kFadingSteps = 8000;
// A combination can need particular sizes too, so once new ones run out they are all tried again.
constexpr int64_t kStaleClimbsPerRound = 200;

// Where a variant gets only dozens of cases, each should be plain but for a few traits that it has
// not had. Any other oddity takes runs to shrink away, and may meet a bug that hides the rest.
double Thrift(const TraitSet& traits, std::span<const double> uses) {
  double exponent = 0;
  for (size_t trait = 0; trait < AllTraits().size(); ++trait) {
    if (!traits[trait]) continue;
    exponent += uses.empty() ? 0 : 1 / std::pow(uses[trait] + 1, 2);
    exponent -= kCostPerRareBit * Rarity(trait);
  }
  return std::exp(exponent);
}

std::optional<Candidate> Admissible(Random& random, const Search::Objections& objections,
                                    std::span<const Case> kin, bool is_invalid) {
  const int draws = kin.empty() ? kMaxTries : kTriesBeforeKin;
  Candidate nearest;
  int fewest = INT32_MAX;
  // With no kin to cross with, each rare trait must come by mutation.
  for (int tries = 0; tries < draws + (kin.empty() ? 3 : 1) * kMaxTries; ++tries) {
    const bool cross = tries >= draws && !kin.empty() && random.Chance(0.7);
    Candidate next =
        WithTraits(tries < draws ? Generate(random)
                   : cross       ? CrossOver(nearest.spelled, kin[random.Index(kin.size())], random)
                                 : Mutate(nearest.spelled, random));
    if (is_invalid && random.Chance(0.5)) {
      Case valid = next.spelled;
      valid.invalid = {};
      next = Invalidated(std::move(valid), random).value_or(next);
    }
    const int count = objections(next.traits);
    if (count == 0) return next;
    if (count > fewest) continue;
    nearest = std::move(next);
    fewest = count;
  }
  return std::nullopt;
}

}  // namespace

Candidate WithTraits(Case c) {
  const TraitSet traits = TraitsOf(c);
  return {std::move(c), traits};
}

// With a batch, since a framework may keep a single small image from the kernels that would die.
std::optional<Candidate> Invalidated(Case c, Random& random) {
  if (c.IsInvalid()) return std::nullopt;
  for (Dims& shape : c.inputs) shape[0] = std::max<int64_t>(shape[0], 2);
  c.invalid = DrawInvalidArgument(c, random);
  Repair(c);
  return IsWellFormed(c) ? std::optional(WithTraits(std::move(c))) : std::nullopt;
}

void AddToSample(std::vector<Case>& sample, size_t limit, const Case& c, Random& random) {
  (sample.size() < limit ? sample.emplace_back() : sample[random.Index(limit)]) = c;
}

void Search::Climb(Candidate& best, int64_t steps, Random& random, const Objections& objections,
                   std::span<const double> uses) {
  const auto novelty = [&](const TraitSet& traits) {
    const auto triples = static_cast<double>(triples_.CountNew(traits));
    return seeking_ == Seeking::kFrugal ? std::pow(triples, kWeightOfTriples) * Thrift(traits, uses)
                                        : triples;
  };
  double most = novelty(best.traits);
  for (; steps > 0; --steps) {
    Candidate next =
        WithTraits(!novel_.empty() && random.Chance(0.3)
                       ? CrossOver(best.spelled, novel_[random.Index(novel_.size())], random)
                       : Mutate(best.spelled, random));
    if (next.spelled.IsInvalid() || objections(next.traits) > 0) continue;
    if (const double value = novelty(next.traits); value > most) {
      best = std::move(next);
      most = value;
    }
  }
  if (most > 0) {
    triples_.Add(best.traits);
    AddToSample(novel_, kMaxNovel, best.spelled, random);
    stale_climbs_ = 0;
  } else if (++stale_climbs_ == kStaleClimbsPerRound) {
    triples_ = {};
  }
}

std::optional<Candidate> Search::Next(Random& random, const Objections& objections,
                                      std::span<const Case> kin, std::span<const double> uses) {
  std::optional<Candidate> next = Admissible(random, objections, kin, only_invalid_);
  if (!next || !guided_) return next;
  ++chosen_;
  const bool frugal = seeking_ == Seeking::kFrugal;
  const bool hurries = seeking_ == Seeking::kNone && chosen_ < kEarlyCases;
  if (!frugal && chosen_ % (hurries ? kEarlyCasesPerInvalid : kCasesPerInvalid) == 0) {
    const std::optional<Candidate> invalid = Invalidated(next->spelled, random);
    if (invalid && objections(invalid->traits) == 0) return invalid;
  }
  const int64_t steps = frugal ? kFrugalClimb : std::min(kMaxClimb, kFadingSteps / chosen_);
  const auto climb = [&] {
    // An invalid argument ends a case early, so it gets no more than the share that is drawn.
    if (seeking_ != Seeking::kNone && steps > 0 && !next->spelled.IsInvalid())
      Climb(*next, steps, random, objections, uses);
  };
  // Where every run is dear, a case must serve both ends, and only the first turns are worth it.
  if (frugal) climb();
  const bool is_early = chosen_ <= (frugal ? kStretchTurns / 3 : kStretchTurns);
  if (Uses(Guide::kTiles) && (is_early || chosen_ % kCasesPerStretch == 0)) {
    std::optional<Case> stretched = Stretched(next->spelled, stretches_++);
    if (stretched && objections(TraitsOf(*stretched)) == 0)
      return WithTraits(*std::move(stretched));
  }
  if (!frugal) climb();
  return next;
}

}  // namespace convfuzz

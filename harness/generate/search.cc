#include "harness/generate/search.h"

#include <algorithm>
#include <cmath>

#include "harness/generate/generator.h"
#include "harness/generate/stretch.h"

namespace convfuzz {
namespace {

constexpr int kMaxTries = 400;
constexpr int kTriesBeforeKin = 6;
constexpr int64_t kCasesPerStretch = 40;
constexpr size_t kMaxCorpus = 20'000;
constexpr size_t kMaxNovel = 1024;
constexpr int64_t kMaxClimb = 150;
constexpr int64_t kFrugalClimb = 800;  // Some milliseconds.
// What a frugal search weighs a case's new triples and rare traits with, beside an untried trait.
constexpr double kWeightOfTriples = 0.7;
constexpr double kCostPerRareBit = 0.15;
// On a fast backend, case n takes this many steps over n, since new triples soon run out. That is
// about a second in all.
constexpr int64_t kFadingSteps = 8000;
// A combination can need particular sizes too, so once new ones run out they are all tried again.
constexpr int64_t kStaleClimbsPerRound = 200;

// Where a variant gets only dozens of cases, each should be plain but for a few traits that it has
// not had. Any other oddity takes runs to shrink away, and may meet a bug that hides the rest.
double Thrift(const TraitSet& traits, std::span<const int> uses) {
  double exponent = 0;
  for (size_t trait = 0; trait < AllTraits().size(); ++trait) {
    if (!traits[trait]) continue;
    exponent += uses.empty() ? 0 : 1 / std::pow(uses[trait] + 1, 2);
    exponent -= kCostPerRareBit * Rarity(trait);
  }
  return std::exp(exponent);
}

}  // namespace

Candidate WithTraits(Case c) {
  const TraitSet traits = TraitsOf(c);
  return {std::move(c), traits};
}

void AddToSample(std::vector<Case>& sample, size_t limit, const Case& c, Random& random) {
  (sample.size() < limit ? sample.emplace_back() : sample[random.Index(limit)]) = c;
}

// A mutant is much like its parent, so it is worth running only near a new feature. Crossing two
// novel cases keeps their rare traits and gives new combinations of them.
Case Search::Propose(Random& random) const {
  const double source = random.Unit();
  if (!Uses(Guide::kFeedback) || source < 0.4 || novel_.size() < 2) return Generate(random);
  const auto pick = [&](double novel_share) -> const Case& {
    const std::vector<Case>& pool =
        corpus_.empty() || random.Chance(novel_share) ? novel_ : corpus_;
    return pool[random.Index(pool.size())];
  };
  if (source > 0.8) return Mutate(pick(0), random);
  const Case& first = pick(0.7);
  return CrossOver(first, pick(0.3), random);
}

std::optional<Candidate> Search::Admissible(Random& random, const Objections& objections,
                                            std::span<const Case> kin) const {
  const int draws = kin.empty() ? kMaxTries : kTriesBeforeKin;
  Candidate nearest;
  int fewest = INT32_MAX;
  for (int tries = 0; tries < draws + kMaxTries; ++tries) {
    const bool cross = tries >= draws && !kin.empty() && random.Chance(0.7);
    Candidate next =
        WithTraits(tries < draws ? Propose(random)
                   : cross       ? CrossOver(nearest.spelled, kin[random.Index(kin.size())], random)
                                 : Mutate(nearest.spelled, random));
    const int count = objections(next.traits);
    if (count == 0) return next;
    if (count > fewest) continue;
    nearest = std::move(next);
    fewest = count;
  }
  return std::nullopt;
}

void Search::Climb(Candidate& best, int64_t steps, Random& random, const Objections& objections,
                   std::span<const int> uses) {
  const auto novelty = [&](const TraitSet& traits) {
    const auto triples = static_cast<double>(triples_.CountNew(traits));
    return frugal_ ? std::pow(triples, kWeightOfTriples) * Thrift(traits, uses) : triples;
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
                                      std::span<const Case> kin, std::span<const int> uses) {
  std::optional<Candidate> next = Admissible(random, objections, kin);
  if (!next || !guided_) return next;
  ++chosen_;
  const int64_t steps = frugal_ ? kFrugalClimb : std::min(kMaxClimb, kFadingSteps / chosen_);
  const auto climb = [&] {
    // An invalid argument ends a case early, so it gets no more than the share that is drawn.
    if (Uses(Guide::kNovelty) && steps > 0 && !next->spelled.IsInvalid())
      Climb(*next, steps, random, objections, uses);
  };
  // Where every run is dear, a case must serve both ends, and only the first turns are worth it.
  if (frugal_) climb();
  const bool is_early = chosen_ <= (frugal_ ? kStretchTurns / 3 : kStretchTurns);
  if (Uses(Guide::kTiles) && (is_early || chosen_ % kCasesPerStretch == 0)) {
    std::optional<Case> stretched = Stretched(next->spelled, stretches_++);
    if (stretched && objections(TraitsOf(*stretched)) == 0)
      return WithTraits(*std::move(stretched));
  }
  if (!frugal_) climb();
  return next;
}

bool Search::Learn(const Candidate& candidate, std::string_view path) {
  if (!guided_ || candidate.spelled.IsInvalid() ||
      !features_.Add(candidate.spelled, candidate.traits, path) || corpus_.size() == kMaxCorpus ||
      WorkOf(candidate.spelled) > kLargestGeneratedWork) {
    return false;
  }
  corpus_.push_back(candidate.spelled);
  return true;
}

}  // namespace convfuzz

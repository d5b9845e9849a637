#include "harness/campaign/rare_paths.h"

#include <algorithm>
#include <cmath>

#include "harness/generate/generator.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxTrails = 1000;
constexpr size_t kExamplesPerTrail = 8;
constexpr int kDrawsPerCase = 24;
constexpr int kDrawsPerInvalid = 4;
// The others find out which of the shared traits were chance.
constexpr double kKeepShared = 0.8;

}  // namespace

void RarePaths::Trail::Count(const TraitSet& traits) {
  ++cases;
  for (size_t trait = 0; trait < uses.size(); ++trait) uses[trait] += traits[trait] ? 1 : 0;
}

// By the rarest trait alone: a case with many oddities is declined for one of them.
double RarePaths::Trail::Novelty(const TraitSet& traits) const {
  int64_t fewest = cases;
  for (size_t trait = 0; trait < uses.size(); ++trait) {
    if (traits[trait]) fewest = std::min(fewest, uses[trait]);
  }
  return 1.0 / static_cast<double>(fewest + 1);
}

void RarePaths::Learn(const std::string& path, size_t variant, const Candidate& ran,
                      Random& random) {
  if (trails_.size() == kMaxTrails && !trails_.contains(path)) return;
  Trail& trail = trails_[path];
  trail.shared = trail.examples.empty() ? ran.traits : trail.shared & ran.traits;
  trail.Count(ran.traits);
  if (trail.examples.size() < kExamplesPerTrail) {
    trail.examples.push_back({variant, ran.spelled});
  } else if (random.Chance(0.25)) {
    trail.examples[random.Index(kExamplesPerTrail)] = {variant, ran.spelled};
  }
}

std::optional<size_t> RarePaths::Turn(Random& random) {
  if (trails_.size() < 2) return std::nullopt;
  current_ = &std::ranges::min_element(trails_, {}, [](auto& entry) {
                return entry.second.cases;
              })->second;
  return random.PickFrom(current_->examples).variant;
}

std::optional<Candidate> RarePaths::Draw(const Search::Objections& objections, Random& random) {
  Trail& trail = *current_;
  const Case parent = random.PickFrom(trail.examples).spelled;
  const TraitSet kept = random.Chance(kKeepShared) ? trail.shared : TraitSet();
  std::optional<Candidate> best;
  double most = 0;
  for (int i = 1; i <= kDrawsPerCase; ++i) {
    std::optional<Candidate> next = i % kDrawsPerInvalid == 0 ? Invalidated(parent, random)
                                                              : WithTraits(Mutate(parent, random));
    if (!next || objections(next->traits) > 0) continue;
    const auto lost = static_cast<int>((kept & ~next->traits).count());
    if (const double worth = std::ldexp(trail.Novelty(next->traits), -3 * lost); worth > most) {
      best = std::move(next);
      most = worth;
    }
  }
  trail.Count(best ? best->traits : TraitSet());
  return best;
}

}  // namespace convfuzz

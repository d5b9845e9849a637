#include "harness/generate/search.h"

#include <cmath>

#include "harness/generate/generator.h"

namespace convfuzz {
namespace {

constexpr int kMaxRejections = 400;
constexpr size_t kMaxCorpus = 20'000;
constexpr size_t kNovelCases = 64;
// A combination can need particular sizes too, so once new ones run out they are all tried again.
constexpr int64_t kStalePicksPerRound = 200;

}  // namespace

Case Search::Propose(Random& random) const {
  const double source = random.Unit();
  if (!guided_ || source < 0.2 || novel_.empty()) return Generate(random);
  const auto pick = [&]() -> const Case& {
    const std::vector<Case>& pool = corpus_.empty() || random.Chance(0.55) ? novel_ : corpus_;
    return pool[random.Index(pool.size())];
  };
  const Case& parent = pick();
  return source < 0.4 ? CrossOver(parent, pick(), random) : Mutate(parent, random);
}

std::optional<Candidate> Search::Next(Random& random, const Filter& filter, int choices) {
  std::optional<Candidate> best;
  double best_novelty = -1;
  // Choosing among mutants, or by the count of new triples, piles traits onto each case until it is
  // slow, fails for several reasons at once, and takes long to shrink.
  const bool selective = choices > 1;
  for (int rejections = 0; choices > 0 && rejections < kMaxRejections;) {
    Case c = selective ? Generate(random) : Propose(random);
    const TraitSet traits = TraitsOf(c);
    if (!filter(traits)) {
      ++rejections;
      continue;
    }
    if (!guided_) return Candidate{std::move(c), traits};
    rejections = 0;
    --choices;
    const double novelty = triples_.CountNew(traits) / std::pow(traits.count(), 3);
    if (novelty <= best_novelty) continue;
    best = {std::move(c), traits};
    best_novelty = novelty;
  }
  if (best_novelty > 0) {
    triples_.Add(best->traits);
    novel_.resize(std::min(kNovelCases, novel_count_ + 1));
    novel_[novel_count_++ % kNovelCases] = best->spelled;
    stale_picks_ = 0;
  } else if (best && ++stale_picks_ == kStalePicksPerRound) {
    triples_ = {};
  }
  return best;
}

bool Search::Learn(const Candidate& candidate, std::string_view path) {
  if (!guided_) return false;
  bool is_new = false;
  for (const uint64_t feature : FeaturesOf(candidate.spelled, candidate.traits, path)) {
    auto seen = features_[feature % features_.size()];
    is_new |= !seen;
    seen = true;
  }
  if (!is_new || corpus_.size() == kMaxCorpus) return false;
  corpus_.push_back(candidate.spelled);
  return true;
}

}  // namespace convfuzz

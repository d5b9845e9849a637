// Chooses the next cases for one backend, from what earlier ones reached.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "harness/format/names.h"
#include "harness/generate/feedback.h"
#include "harness/tensor/random.h"

namespace convfuzz {

struct Candidate {
  Case spelled;
  TraitSet traits;
};

Candidate WithTraits(Case c);

// Once the sample has `limit` cases, `c` replaces a random one.
void AddToSample(std::vector<Case>& sample, size_t limit, const Case& c, Random& random);

// The ways in which a search improves on blind draws, as docs/search.md names them.
enum class Guide : uint8_t { kTiles, kFeedback, kNovelty, kAvoiding, kLooking };
constexpr auto NamesOf(Guide) {
  return NameList("tiles", "feedback", "novelty", "avoiding", "looking");
}

// Not thread-safe. Its memory is bounded, however long it runs.
class Search {
 public:
  // How many of the caller's rules a case breaks.
  using Objections = std::function<int(const TraitSet&)>;

  // Without guidance it only generates.
  explicit Search(bool guided, std::set<Guide> without = {})
      : guided_(guided), without_(std::move(without)) {}

  bool Uses(Guide guide) const { return guided_ && !without_.contains(guide); }

  // For a backend where every run counts, those that shrink a failure too. Otherwise a case is
  // taken to run in about the time that it takes to draw one.
  void set_frugal(bool frugal) { frugal_ = frugal; }

  // A case with no objections; nothing, if a few hundred tries find none. `kin` are earlier cases
  // that had none, which help where the rules leave little. `uses` counts, for each trait, the
  // cases that the variant has had with it.
  std::optional<Candidate> Next(Random& random, const Objections& objections,
                                std::span<const Case> kin = {}, std::span<const int> uses = {});

  // Learns from a case that executed on `path`. Returns true if that reached a new feature, in
  // which case it has joined the corpus.
  bool Learn(const Candidate& candidate, std::string_view path);

  const std::vector<Case>& corpus() const { return corpus_; }

 private:
  Case Propose(Random& random) const;
  std::optional<Candidate> Admissible(Random& random, const Objections& objections,
                                      std::span<const Case> kin) const;
  void Climb(Candidate& best, int64_t steps, Random& random, const Objections& objections,
             std::span<const int> uses);

  bool guided_;
  std::set<Guide> without_;
  bool frugal_ = false;
  int64_t chosen_ = 0;
  int64_t stretches_ = 0;
  TripleCoverage triples_;
  int64_t stale_climbs_ = 0;
  FeatureSet features_;
  std::vector<Case> corpus_;
  std::vector<Case> novel_;  // A sample of the cases that had a new combination of traits.
};

}  // namespace convfuzz

// Chooses the next cases for one backend, from what earlier ones reached.
#pragma once

#include <functional>
#include <span>
#include <vector>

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

// Not thread-safe. Its memory is bounded, however long it runs.
class Search {
 public:
  // How many of the caller's rules a case breaks.
  using Objections = std::function<int(const TraitSet&)>;

  // Without guidance it only generates.
  explicit Search(bool guided) : guided_(guided) {}

  // For a backend where every run counts, those that shrink a failure too. Otherwise a case is
  // taken to run in about the time that it takes to draw one.
  void set_frugal(bool frugal) { frugal_ = frugal; }

  // A case with no objections; nothing, if a few hundred tries find none. `kin` are earlier cases
  // that had none, which help where the rules leave little.
  std::optional<Candidate> Next(Random& random, const Objections& objections,
                                std::span<const Case> kin = {});

  // Learns from a case that executed on `path`. Returns true if that reached a new feature, in
  // which case it has joined the corpus.
  bool Learn(const Candidate& candidate, std::string_view path);
  // The same for a case of an earlier search, which says nothing of how many of this one's pass.
  bool Adopt(const Candidate& candidate, std::string_view path);

  const std::vector<Case>& corpus() const { return corpus_; }

 private:
  Case Propose(Random& random) const;
  std::optional<Candidate> Admissible(Random& random, const Objections& objections,
                                      std::span<const Case> kin) const;
  void Climb(Candidate& best, int64_t steps, Random& random, const Objections& objections);

  bool guided_;
  bool frugal_ = false;
  int64_t chosen_ = 0;
  int64_t passed_ = 0;
  int64_t stretches_ = 0;
  TripleCoverage triples_;
  int64_t stale_climbs_ = 0;
  FeatureSet features_;
  std::vector<Case> corpus_;
  std::vector<Case> novel_;  // A sample of the cases that had a new combination of traits.
};

}  // namespace convfuzz

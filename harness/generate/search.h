// Chooses the next cases for one backend, from what earlier ones reached.
#pragma once

#include <functional>
#include <vector>

#include "harness/case/random.h"
#include "harness/generate/feedback.h"

namespace convfuzz {

struct Candidate {
  Case spelled;
  TraitSet traits;
};

// Not thread-safe. Its memory is bounded, however long it runs.
class Search {
 public:
  using Filter = std::function<bool(const TraitSet&)>;

  // Unguided, it only generates.
  explicit Search(bool guided) : guided_(guided) {}

  // The most novel of `choices` cases that pass `filter`. Nothing, if a few hundred in a row do
  // not.
  std::optional<Candidate> Next(Random& random, const Filter& filter, int choices);

  // Learns from a case that executed on `path`. Returns true if that reached a new feature, in
  // which case it has joined the corpus.
  bool Learn(const Candidate& candidate, std::string_view path);

  const std::vector<Case>& corpus() const { return corpus_; }

 private:
  Case Propose(Random& random) const;

  bool guided_;
  TripleCoverage triples_;
  int64_t stale_picks_ = 0;
  std::vector<bool> features_ = std::vector<bool>(size_t{1} << 22);
  std::vector<Case> corpus_;
  std::vector<Case> novel_;  // The latest cases with a new combination of traits.
  size_t novel_count_ = 0;
};

}  // namespace convfuzz

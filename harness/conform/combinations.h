// Which pairs or triples of traits a set of cases has tested.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/case/traits.h"

namespace convfuzz {

// An impossible case or an empty batch computes nothing, so it tests only the combinations that
// include that very trait.
class Combinations {
 public:
  // `size` is 2 or 3. Traits outside `among` are ignored.
  Combinations(int size, TraitSet among) : size_(size), among_(among) {}

  // The traits that keep a case from computing anything.
  static TraitSet Masking();

  void Add(const TraitSet& traits);
  int64_t CountNew(const TraitSet& traits) const;
  int64_t Count() const;

 private:
  static constexpr size_t kWidth = TraitSet().size();

  // Calls `visit` with the index of each start of a combination, and the traits that complete it.
  template <typename Visit>
  void ForEachStart(TraitSet traits, Visit visit) const;

  int size_;
  TraitSet among_;
  std::vector<TraitSet> last_ = std::vector<TraitSet>(kWidth * kWidth);
};

}  // namespace convfuzz

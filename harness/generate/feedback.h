// What the search has seen of a backend. Packaged libraries and JIT code give no coverage, so this
// stands in for it: the path that ran, crossed with the case's traits and the tails of its sizes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "harness/case/case.h"
#include "harness/case/traits.h"
#include "harness/format/hash.h"

namespace convfuzz {

// One hash per feature of a case that ran on `path`.
std::vector<uint64_t> FeaturesOf(const Case& c, const TraitSet& traits, std::string_view path);

// The features seen so far, in a table of fixed size.
class FeatureSet {
 public:
  // Returns true if the case has a new one.
  bool Add(const Case& c, const TraitSet& traits, std::string_view path);

 private:
  std::vector<bool> seen_ = std::vector<bool>(size_t{1} << 22);
};

// Which combinations of up to three traits have been tried. Most real bugs need two or three
// conditions at once, so a case is worth as much as the combinations that it is the first to have.
// The absence of a family of traits counts as one too, or plain cases would never be sought, and
// each trait would be tried only beside others that can hide its bugs.
class TripleCoverage {
 public:
  int64_t CountNew(const TraitSet& traits) const;
  void Add(const TraitSet& traits);

 private:
  // For each pair of traits, the traits seen with both.
  std::vector<TraitSet> thirds_ = std::vector<TraitSet>(TraitSet().size() * TraitSet().size());
};

}  // namespace convfuzz

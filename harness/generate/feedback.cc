#include "harness/generate/feedback.h"

#include <algorithm>
#include <array>
#include <bit>

#include "harness/case/graph.h"

namespace convfuzz {
namespace {

// How a size meets vector loops: its order of magnitude, and the widest vector that divides it.
uint64_t TailClass(int64_t size) {
  const auto bits = static_cast<uint64_t>(size);
  return std::bit_width(bits) * 8 + std::min(std::countr_zero(bits), 6);
}

// Adds a bit, above those of the traits, for each absent trait that others imply.
TraitSet WithAbsences(TraitSet traits) {
  static const std::vector<size_t> heads = [] {
    TraitSet implied;
    for (const Trait& trait : AllTraits()) implied |= trait.implied;
    std::vector<size_t> found;
    for (size_t i = 0; i < AllTraits().size(); ++i) {
      if (implied[i] && AllTraits()[i].implied.none()) found.push_back(i);
    }
    return found;
  }();
  for (size_t i = 0; i < heads.size(); ++i) traits.set(AllTraits().size() + i, !traits[heads[i]]);
  return traits;
}

// Calls `visit` with each pair's index. A case that computes nothing tests only the combinations
// with the trait that says so.
template <typename Visit>
void ForEachPair(const TraitSet& traits, Visit visit) {
  static const TraitSet idle = TraitsNamed(std::array<std::string, 2>{"impossible", "empty_batch"});
  const bool computes = (traits & idle).none();
  std::array<uint16_t, TraitSet().size()> present{};
  size_t count = 0;
  for (size_t i = 0; i < traits.size(); ++i) {
    if (traits[i]) present[count++] = i;
  }
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = i + 1; j < count; ++j) {
      if (computes || idle[present[i]] || idle[present[j]])
        visit(present[i] * traits.size() + present[j]);
    }
  }
}

}  // namespace

std::vector<uint64_t> FeaturesOf(const Case& c, const TraitSet& traits, std::string_view path) {
  const uint64_t base = HashText(path);
  std::vector<uint64_t> features;
  features.reserve(48);
  for (size_t i = 0; i < traits.size(); ++i) {
    if (traits[i]) features.push_back(Mix(base, i));
  }
  const Geometry conv = Resolve(c, 0).conv;
  const Axis& row = conv.axes.back();
  uint64_t slot = traits.size();
  for (const int64_t size :
       {conv.group_in(), conv.group_out(), conv.groups, row.output, row.kernel}) {
    features.push_back(Mix(Mix(base, slot++), TailClass(size)));
  }
  return features;
}

bool FeatureSet::Add(const Case& c, const TraitSet& traits, std::string_view path) {
  bool is_new = false;
  for (const uint64_t feature : FeaturesOf(c, traits, path)) {
    auto seen = seen_[feature % seen_.size()];
    is_new |= !seen;
    seen = true;
  }
  return is_new;
}

int64_t TripleCoverage::CountNew(const TraitSet& of_case) const {
  const TraitSet traits = WithAbsences(of_case);
  int64_t count = 0;
  ForEachPair(traits, [&](size_t pair) {
    const TraitSet unseen = traits & ~thirds_[pair];
    if (unseen.any()) count += static_cast<int64_t>(unseen.count());
  });
  return count;
}

void TripleCoverage::Add(const TraitSet& of_case) {
  const TraitSet traits = WithAbsences(of_case);
  ForEachPair(traits, [&](size_t pair) { thirds_[pair] |= traits; });
}

}  // namespace convfuzz

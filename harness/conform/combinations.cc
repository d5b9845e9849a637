#include "harness/conform/combinations.h"

#include <array>

namespace convfuzz {
namespace {

// The trait that keeps a case from computing anything, if it has one.
TraitSet MaskOf(const TraitSet& traits) {
  static const TraitSet impossible = TraitsNamed(std::array<std::string, 1>{"impossible"});
  static const TraitSet empty = TraitsNamed(std::array<std::string, 1>{"empty_batch"});
  return Includes(traits, impossible) ? impossible : traits & empty;
}

}  // namespace

TraitSet Combinations::Masking() {
  return TraitsNamed(std::array<std::string, 2>{"impossible", "empty_batch"});
}

template <typename Visit>
void Combinations::ForEachStart(TraitSet traits, Visit visit) const {
  const TraitSet mask = MaskOf(traits);
  traits &= among_;
  std::vector<size_t> present;
  for (size_t i = 0; i < kWidth; ++i) {
    if (traits[i]) present.push_back(i);
  }
  for (size_t j = 0; j < present.size(); ++j) {
    const size_t b = present[j];
    traits.reset(b);
    for (size_t i = size_ == 2 ? j : 0; i < (size_ == 2 ? j + 1 : j); ++i) {
      const size_t a = present[i];
      visit(a * kWidth + b, mask.none() || mask[a] || mask[b] ? traits : traits & mask);
    }
  }
}

void Combinations::Add(const TraitSet& traits) {
  ForEachStart(traits, [&](size_t start, const TraitSet& ends) { last_[start] |= ends; });
}

int64_t Combinations::CountNew(const TraitSet& traits) const {
  int64_t count = 0;
  ForEachStart(traits, [&](size_t start, const TraitSet& ends) {
    const TraitSet unseen = ends & ~last_[start];
    if (unseen.any()) count += static_cast<int64_t>(unseen.count());
  });
  return count;
}

int64_t Combinations::Count() const {
  int64_t count = 0;
  for (const TraitSet& ends : last_) count += static_cast<int64_t>(ends.count());
  return count;
}

}  // namespace convfuzz

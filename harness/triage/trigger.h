// Finds which traits of a failing case matter, by running its neighbours. Like the minimizer it
// knows nothing of backends.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/case/case.h"
#include "harness/case/traits.h"

namespace convfuzz {

enum class Probe : uint8_t {
  kFails,           // In the same way.
  kFailsElsewhere,  // In another implementation, or in a way that the same cause could give.
  kPasses,
  kPassesElsewhere,  // In another implementation.
  kSaysNothing       // Unsupported, or another failure.
};

constexpr bool Passed(Probe probe) {
  return probe == Probe::kPasses || probe == Probe::kPassesElsewhere;
}

using ProbeCases = std::function<std::vector<Probe>(std::span<const Case>)>;

// The evidence that one trait matters.
struct Contrast {
  std::string trait;
  Case passing;        // The nearest passing case without the trait.
  std::string change;  // As in "fails with kernel 4; passes with kernel 3".
};

struct Trigger {
  TraitSet traits;
  std::vector<Contrast> contrasts;
  // Without the common traits that only lead to the implementation.
  TraitSet core;
};

// The fewest traits that every failing neighbour has and every passing one lacks one of. `tries` is
// how many neighbours each trait gets; each call of `probe` carries one for every trait still in
// question. Up to `reviews` times, the failing neighbours are checked to be this bug and no other.
Trigger FindTrigger(const Case& failing, int tries, int reviews, const ProbeCases& probe);

TraitSet WithImplied(const TraitSet& traits);

// Up to `count` cases near `c` that lack one of the traits in `trigger`, the nearest first.
std::vector<Case> WithoutTrigger(const Case& c, const TraitSet& trigger, size_t count);

}  // namespace convfuzz

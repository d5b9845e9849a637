// Finds which traits of a failing case matter, by running its neighbours. Like the minimizer it
// knows nothing of backends.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/triage/condition.h"

namespace convfuzz {

enum class Probe : uint8_t {
  kFails,           // In the same way.
  kFailsElsewhere,  // In another implementation, or in a way that the same cause could give.
  kPasses,
  kPassesElsewhere,  // In another implementation.
  kSaysNothing       // Unsupported, or another failure.
};

constexpr bool Failed(Probe probe) { return probe <= Probe::kFailsElsewhere; }

constexpr bool Passed(Probe probe) {
  return probe == Probe::kPasses || probe == Probe::kPassesElsewhere;
}

using ProbeCases = std::function<std::vector<Probe>(std::span<const Case>)>;

// The evidence that one trait, or one bound, matters.
struct Contrast {
  std::string trait;
  Case passing;        // The nearest passing case without the trait.
  std::string change;  // As in "fails with kernel 4; passes with kernel 3".
};

struct Trigger {
  Condition condition;
  std::vector<Contrast> contrasts;
  // Without the common traits that only lead to the implementation.
  TraitSet core;
  // Every trait without which a neighbour passed on the same implementation, and none failed.
  TraitSet cures;

  // Takes a wider condition, and keeps the contrasts that still speak for it.
  void Widen(const Condition& wider);
};

// The fewest traits that every failing neighbour has and every passing one lacks one of. `tries` is
// how many neighbours each trait gets; each call of `probe` carries one for every trait still in
// question. Up to `reviews` times, the failing neighbours are checked to be this bug and no other.
Trigger FindTrigger(const Case& failing, int tries, int reviews, const ProbeCases& probe);

}  // namespace convfuzz

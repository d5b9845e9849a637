// The one vocabulary of named facts about a case. It drives the generator's coverage, the fuzzers'
// feedback, a finding's trigger, known issues, filters and report rows. Names are public.
#pragma once

#include <bitset>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/case/graph.h"

namespace convfuzz {

// Bit i stands for AllTraits()[i]. Positions may change between releases; store names.
using TraitSet = std::bitset<256>;

struct Trait {
  std::string name;
  std::string meaning;
  // The broader traits that every case with this one also has, and that a trigger can leave out.
  TraitSet implied;
};

const std::vector<Trait>& AllTraits();

// `c` must be well formed. A trait about shapes holds if it holds for any of the inputs.
TraitSet TraitsOf(const Case& c);

// Features are the traits that a worker must list before it is sent a case with them.
TraitSet FeaturesNeededBy(const Case& c, const std::vector<Graph>& graphs);
const TraitSet& AllFeatures();

std::vector<std::string> TraitNames(const TraitSet& traits);

// Throws InputError for an unknown name.
TraitSet TraitsNamed(std::span<const std::string> names);

inline bool Includes(const TraitSet& traits, const TraitSet& part) {
  return (traits & part) == part;
}

// A conjunction of traits, each present or, written "!name", absent.
struct TraitPattern {
  TraitSet present;
  TraitSet absent;

  // Throws InputError for an unknown name.
  static TraitPattern Parse(std::span<const std::string> terms);
  bool Matches(const TraitSet& traits) const {
    return Includes(traits, present) && (traits & absent).none();
  }
  // How many of the terms do not hold.
  int Misses(const TraitSet& traits) const {
    return static_cast<int>((present & ~traits).count() + (traits & absent).count());
  }
};

}  // namespace convfuzz

// Divides the suite into profiles, each one type and one capability, as in "qint8/transposed", so
// that a backend is examined on what it claims. docs/conformance.md lists them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

struct ProfileType {
  std::string_view name;
  DType input;
  TraitSet traits;   // Those that all its cases have.
  TraitSet natural;  // With this type, these are no sign of a capability.
};

// What a backend may lack, beyond a forward 2-D convolution of one input.
struct Capability {
  std::string_view name;
  // The ways to need it. A part's first trait is its sign, and the others are what that requires.
  std::vector<std::vector<std::string>> parts;
  // Takes it out of a case, which is then in need of Repair.
  void (*remove)(Case&);

  TraitSet Signs() const;
};

std::span<const ProfileType> AllProfileTypes();

// From the commonest to the rarest. The first is the plain 2-D convolution, which has no sign.
std::span<const Capability> AllCapabilities();

std::string ProfileName(const ProfileType& type, const Capability& capability);

// A case with several capabilities belongs to the rarest.
std::string ProfileOf(const TraitSet& traits);

// The profiles of these cases, in order and with nothing counted. A variant claims one if its hints
// and features allow any of its cases.
using Claims = std::vector<ProfileTally>;
Claims ClaimsOf(const Description& backend, std::span<const NamedCase> cases);

}  // namespace convfuzz

// How much a finding should worry a library's users.
#pragma once

#include <cstdint>

#include "harness/triage/finding.h"

namespace convfuzz {

// The gravest first.
enum class Harm : uint8_t {
  kSilent,      // Wrong, or unsafe with memory, on a plausible layer.
  kLoud,        // Any other failure on a plausible layer.
  kUnranked,    // Its case is not plausible, but nobody has tried to grow it.
  kDegenerate,  // No plausible layer was found to fail.
};
constexpr auto NamesOf(Harm) { return NameList("silent", "loud", "unranked", "degenerate"); }

Harm HarmOf(const Finding& finding);

}  // namespace convfuzz

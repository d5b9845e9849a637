// What 8-bit kernels without a widening dot product can lose. They add products of unsigned inputs
// and signed weights in pairs that saturate at 16 bits, or halve the weights to avoid that.
// docs/numerics.md has the derivation.
#pragma once

#include <optional>

#include "oracles/enclosure.h"

namespace convfuzz {

// A tensor of real numbers, and the codes in which a kernel gets it.
struct CodedOperand {
  const Enclosure& real;
  std::optional<Grid> grid;  // Unset for an input that the backend quantizes as it runs.
};

// Grows each interval of `sum` by the most that its own products can lose, however they are paired.
// Most do not grow at all.
void AllowNarrowInt8(const Geometry& conv, const CodedOperand& input, const CodedOperand& weight,
                     const Arithmetic& arithmetic, Enclosure& sum);

}  // namespace convfuzz

// Other ways to write the same convolution.
#pragma once

#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// `argument` with a value for each axis.
PerAxis Expanded(const PerAxis& argument, size_t rank);

// The plainest spellings of `c` that differ from its own: every argument as a full list, with the
// padding as its amounts wherever those are the same for all inputs.
std::vector<Case> OtherSpellings(const Case& c);

// The padding of one input as `[[begin, end], ...]`.
Padding PaddingAsPairs(const Case& c, size_t input = 0);

// Pairs with equal ends as one amount per axis; any other padding unchanged.
Padding SymmetricIfPossible(const Padding& padding);

}  // namespace convfuzz

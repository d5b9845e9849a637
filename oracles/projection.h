// A convolution is linear in its weights, so a random mix of its output channels can be checked at
// the cost of one channel per group.
#pragma once

#include "harness/case/problem.h"
#include "harness/tensor/random.h"

namespace convfuzz {

// Whether the outputs are the sums themselves, with nothing after them and nothing to round.
bool IsLinearAndExact(const Case& c);

// Whether such a mix of `output` is exactly that of the sums. If so, `output` is right, but for a
// chance of 2^-16 where several channels are wrong at one position. If not, it may only be rounded.
bool ProjectionAgrees(const Problem& problem, const Tensor& output, Random& random);

}  // namespace convfuzz

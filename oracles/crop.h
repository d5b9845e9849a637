// The part of a problem that decides one block of its outputs, as a problem of its own. Its
// expectation is that block's, down to a single element.
#pragma once

#include "harness/case/problem.h"

namespace convfuzz {

// The inputs that the outputs in `box` read.
Box InputBox(const Geometry& conv, const Box& box);

// It has the one input, and holds its tensors. The channels of `box` are whole groups, or lie in
// one.
Problem Crop(const Problem& problem, size_t input, const Box& box);

}  // namespace convfuzz

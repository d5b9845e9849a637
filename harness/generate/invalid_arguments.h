// The ways in which a caller gets an argument wrong.
#pragma once

#include "harness/case/case.h"
#include "harness/tensor/random.h"

namespace convfuzz {

// One wrong argument for a repaired case: zero, negative or enormous, a list of the wrong length,
// or a tensor whose shape or rank disagrees with the rest.
Invalid DrawInvalidArgument(const Case& c, Random& random);

}  // namespace convfuzz

// Mends what a change to one part of a case broke in another, so that the generator, the mutator
// and the minimizer can each change one thing at a time.
#pragma once

#include "harness/case/case.h"

namespace convfuzz {

// Brings the parts of a case that depend on others back in line with them, changing as little as it
// can. The ranks of `inputs` must agree. The validator still has the last word.
void Repair(Case& c);

// Grows the inputs of a repaired case until each has an output.
void MakePossible(Case& c);

// Sets the channels per group, keeping the groups.
void SetChannels(Case& c, int64_t groups, int64_t group_in, int64_t group_out);

// Sets the input type, with the default weight and output types and neutral quantization.
void SetType(Case& c, DType type);

}  // namespace convfuzz

// Says what was computed instead of the right answer, by trying the slips that convolution code
// is prone to and keeping those that explain the wrong values.
#pragma once

#include <string>

#include "oracles/outcome.h"

namespace convfuzz {

// Every statement that fits the wrong values. Puts the best of them, if any, in `mismatch.instead`.
// `run` is the run that `mismatch` comes from.
Marks Diagnose(const Problem& problem, const Numerics& numerics, const Execution& execution,
               size_t run, Mismatch& mismatch);

Marks DiagnoseShape(const Dims& expected, const Dims& actual);

Checksum ChecksumOf(const Mismatch& mismatch);

}  // namespace convfuzz

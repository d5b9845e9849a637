// Says what was computed instead of the right answer, by trying the slips that convolution code
// is prone to and keeping one that explains every value.
#pragma once

#include <string>

#include "harness/worker/oracle.h"

namespace convfuzz {

// Empty if none fits. `run` is the run that `mismatch`, which has the right shape, comes from.
std::string Diagnose(const Problem& problem, const Numerics& numerics, const Execution& execution,
                     size_t run, const Mismatch& mismatch);

}  // namespace convfuzz

// Measures where a failure starts, or how it repeats, along each size of its case.
#pragma once

#include "harness/triage/trigger.h"

namespace convfuzz {

// Adds to `trigger` each threshold and modulus that says more than its traits do, in place of the
// traits that only approximated it. Without `thorough`, it runs a few cases and finds no modulus.
void AddBounds(Trigger& trigger, const Case& failing, bool thorough, const ProbeCases& probe);

}  // namespace convfuzz

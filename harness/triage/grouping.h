// Decides which failures and findings share a cause. docs/findings.md gives the reasons.
#pragma once

#include "harness/triage/finding.h"

namespace convfuzz {

// Whether a failure with these traits, on the finding's backend, is one more of its kind.
bool Matches(const Finding& finding, const Signature& signature, const TraitSet& traits);

// Whether two findings, perhaps of different runs, are one.
bool ShareCause(const Finding& a, const Finding& b);

// Adds `other`, which shares its cause, to `finding`. The id stays; the trigger keeps what both
// have.
void Absorb(Finding& finding, const Finding& other);

}  // namespace convfuzz

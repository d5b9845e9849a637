// Decides which failures and findings share a cause. docs/findings.md gives the reasons.
#pragma once

#include "harness/triage/finding.h"

namespace convfuzz {

// Whether a failure with these traits, on the finding's backend, is one more of its kind.
bool Matches(const Finding& finding, const Signature& signature, const TraitSet& traits);

// Whether two triggers of one signature, each with its witness, describe one cause.
bool TriggersAgree(const TraitSet& a, const Case& a_witness, const TraitSet& b,
                   const Case& b_witness);

// Whether two findings, perhaps of different runs, are one.
bool ShareCause(const Finding& a, const Finding& b);

// Adds how often, where and as what `other` was seen.
void AddTallies(Finding& finding, const Finding& other);

// Adds `other`, which shares its cause, to `finding`. The id stays; the trigger keeps what both
// have.
void Absorb(Finding& finding, const Finding& other);

}  // namespace convfuzz

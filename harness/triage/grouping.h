// Decides which failures and findings share a cause. docs/findings.md gives the reasons.
#pragma once

#include <vector>

#include "harness/triage/finding.h"

namespace convfuzz {

bool AnyMatches(const std::vector<Facet>& facets, const Signature& signature,
                const TraitSet& traits);

// Whether a finding that does not repeat alone is explained by damage from one of these facets: it,
// or a case that it needs before it, lies in one that can corrupt memory.
bool FollowsFrom(const Finding& loose, const std::vector<Facet>& facets);

// Adds a facet, or widens the one that has the same trigger.
void AddFacet(std::vector<Facet>& facets, const Facet& facet);

// Whether two findings, perhaps of different runs, are one.
bool ShareCause(const Finding& a, const Finding& b);

// Adds how often, where and as what `other` was seen.
void AddTallies(Finding& finding, const Finding& other);

// Adds `other`, which shares its cause, to `finding`. The id stays, and the plainer case is shown.
void Absorb(Finding& finding, const Finding& other);

}  // namespace convfuzz

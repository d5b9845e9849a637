// Decides which findings share a cause: those that the same change cures, and whose errors agree.
// It only arranges findings that are all new. docs/triage.md gives the reasons.
#pragma once

#include <vector>

#include "harness/triage/finding.h"

namespace convfuzz {

// Whether a finding that does not repeat alone is explained by damage from one of these facets: it,
// or a case that it needs before it, lies in one that can corrupt memory.
bool FollowsFrom(const Finding& loose, const std::vector<Facet>& facets);

bool ShareCause(const Facet& a, const Facet& b);

// Whether two findings, perhaps of different runs, are one.
bool ShareCause(const Finding& a, const Finding& b);

// Adds how often, where and as what `other` was seen.
void AddTallies(Finding& finding, const Finding& other);

// Adds `other`, which shares its cause, to `finding`. The id stays, and the plainer case is shown.
void Absorb(Finding& finding, const Finding& other);

// Joins the facets that measure one trigger, and shows the first one's as the finding's.
void JoinFacets(Finding& finding);

}  // namespace convfuzz

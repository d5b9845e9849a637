// Runs fixed cases on every variant that claims them, with a row for each, and triages what fails.
#pragma once

#include <span>

#include "harness/campaign/campaign.h"
#include "harness/conform/pins.h"
#include "harness/conform/profiles.h"

namespace convfuzz {

// `claims` has an entry for each target. A variant gets no case of a profile that it does not
// claim, and every case of one that it does, so that a hint cannot hide a failure there. If it then
// leaves a case alone just as its description said, that is counted in the profile and has no row.
//
// Rows come in the order of backend, case and variant, whatever the jobs do. Without `triage`,
// failures are grouped only by known issues and by their signature.
void Conform(Campaign& campaign, std::span<const NamedCase> cases, std::span<const Claims> claims,
             const Pins& pins, int jobs, bool triage);

}  // namespace convfuzz

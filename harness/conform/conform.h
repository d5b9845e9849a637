// Runs fixed cases on every variant, with a row for each, and triages what fails.
#pragma once

#include <span>

#include "harness/campaign/campaign.h"
#include "harness/conform/pins.h"

namespace convfuzz {

// Rows come in the order of backend, case and variant, whatever the jobs do. Without `triage`,
// failures are grouped only by known issues and by their signature.
void Conform(Campaign& campaign, std::span<const NamedCase> cases, const Pins& pins, int jobs,
             bool triage);

}  // namespace convfuzz

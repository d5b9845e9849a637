// Asks whether a finding of an earlier run still fails. It stays open until it is accepted or shown
// to be fixed.
#pragma once

#include <span>

#include "harness/campaign/rerun.h"

namespace convfuzz {

enum class Origin : uint8_t {
  kThisRun,     // An earlier sitting, whose counts go on.
  kAnotherRun,  // Perhaps of another version.
};

// Gives the campaign what is left of the finding. `issues` apply to the backend, and have been
// checked, with these results.
void RecheckFinding(Finding finding, Origin origin, std::span<const KnownIssue> issues,
                    std::span<const KnownCheck> checks, Rerunner& rerunner);

// The same for a finding that cannot be run.
void CarryFinding(Finding finding, Origin origin, std::span<const KnownIssue> issues,
                  Campaign& campaign);

}  // namespace convfuzz

// Opens a run by asking whether what failed before still does.
#pragma once

#include <span>
#include <vector>

#include "harness/campaign/campaign.h"

namespace convfuzz {

// Replays the witness of each known issue that applies to a target, and gives the campaign the
// issue with what that showed. Then does the same for the findings of earlier sittings. If the run
// is stopped first, the rest are taken as they are.
void Recheck(Campaign& campaign, std::span<const KnownIssue> issues, std::vector<Finding> earlier);

// Replays the findings of another run, which may be of another version. One that still fails keeps
// its id, and one that passes on the same path is kept as fixed. Any other is dropped.
void ReplayFindings(Campaign& campaign, std::span<const Finding> past);

// Gives the campaign the known issues that apply, without replaying anything.
void TakeAsKnown(Campaign& campaign, std::span<const KnownIssue> issues);

}  // namespace convfuzz

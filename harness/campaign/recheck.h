// Opens a run by asking whether what failed before still does, and whether what ran still runs.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/campaign/campaign.h"

namespace convfuzz {

// What came before a run.
struct Past {
  Results own;                  // The earlier sittings of this run.
  std::vector<Results> others;  // Runs to replay, of any version, the latest last.
  // Their findings stay open even if their backend is not a target.
  bool keeps_every_backend = false;
  std::function<bool(const TraitSet&)> is_wanted;  // Of the cases that they executed.
};

// Rechecks each known issue that applies to a target, and then the past. If the run is stopped or a
// worker cannot start, the campaign still gets all the rest, as it was, and then this throws
// HarnessError.
void Recheck(Campaign& campaign, std::span<const KnownIssue> issues, const Past& past = {});

// Gives the campaign the known issues that apply, without replaying anything.
void TakeAsKnown(Campaign& campaign, std::span<const KnownIssue> issues);

}  // namespace convfuzz

// The search: shares the jobs between the backends, and between new cases and triage.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/campaign/explorer.h"

namespace convfuzz {

struct FuzzPlan {
  std::optional<double> seconds;  // On the campaign's clock. Its limits must stop it by then.
  std::optional<int64_t> cases;   // For each backend.
  uint64_t seed = 0;
  uint64_t stream = 0;  // Tells shards and sittings with one seed apart.
  int jobs = 1;
  Aim aim;
  bool triage = true;
  Corpus* corpus = nullptr;
};

// With one job and no time limit, what happens depends on the plan alone. Throws InputError if no
// case is within the aim.
void Fuzz(Campaign& campaign, const FuzzPlan& plan);

}  // namespace convfuzz

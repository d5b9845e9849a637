// Works one failure up into a finding: confirmed, minimal, explained, and exported.
#pragma once

#include <vector>

#include "harness/run/worker_runner.h"
#include "harness/triage/attribution.h"
#include "harness/triage/finding.h"

namespace convfuzz {

struct TriageResult {
  Finding finding;
  std::vector<Failure> met_on_the_way;  // One for each signature.
  bool is_explained = true;             // Or else the search for its trigger ran out of time.
};

// Shrinking never steps onto a failure that one of `others` seems to explain, or a rare bug would
// slide into a common one beside it. Starts its own workers. Throws Interrupted when `limits` say
// to stop. Without `surveys`, the finding knows only the failures that led to it.
TriageResult Triage(const Failure& failure, const Target& target, const Checker& checker,
                    const Limits& limits, const Causes& others, bool surveys = true);

}  // namespace convfuzz

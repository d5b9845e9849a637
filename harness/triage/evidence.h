// What a finding shows of its minimal case: the wrong output, a program, and other backends'
// results.
#pragma once

#include <span>
#include <vector>

#include "harness/run/worker_runner.h"
#include "harness/triage/finding.h"

namespace convfuzz {

// Adds what `evidence` shows of the finding's minimal case, and the program that shows it.
void AddEvidence(Finding& finding, const Evidence& evidence, const Variant& variant, Runner& runner,
                 bool simplifies = true);

// What two runs at most show of a failure that may never be triaged: its values and its program.
Finding Sketch(const Failure& failure, const Target& target, const Checker& checker,
               const Limits& limits);

// Asks the other variants and backends about the finding's minimal case.
std::vector<Opinion> GatherOpinions(const Finding& finding, const Target& target,
                                    std::span<const Target> all, const Checker& checker,
                                    const Limits& limits);

}  // namespace convfuzz

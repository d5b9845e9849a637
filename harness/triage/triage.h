// Works one failure up into a finding: confirmed, minimal, explained, and exported.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/triage/finding.h"
#include "harness/worker/worker_runner.h"

namespace convfuzz {

struct TriageResult {
  Finding finding;
  std::vector<Failure> met_on_the_way;  // One for each other signature.
  bool is_explained = true;             // Or else the search for its trigger ran out of time.
};

// Whether a failure is already accounted for. Shrinking never steps onto such a one, or a rare bug
// would slide into a common one beside it.
using IsAccountedFor = std::function<bool(const Signature&, const TraitSet&)>;

// Starts its own workers. Throws Interrupted when `limits` say to stop.
TriageResult Triage(const Failure& failure, const Target& target, const Oracle& oracle,
                    const Limits& limits, const IsAccountedFor& is_accounted_for);

// Adds what `evidence` shows of the finding's minimal case, and the program that shows it.
void AddEvidence(Finding& finding, const Evidence& evidence, const Variant& variant,
                 const Oracle& oracle, Runner& runner);

// `limits` for cases that take microseconds unless they hang, as minimal ones do.
Limits Impatient(Limits limits, const Description& backend);

// Asks the other variants and backends about the finding's minimal case.
std::vector<Opinion> GatherOpinions(const Finding& finding, const Target& target,
                                    std::span<const Target> all, const Oracle& oracle,
                                    const Limits& limits);

// Restarts the worker and runs `history` on it, as a case that depends on it needs.
void ReplayHistory(std::span<const Trial> history, const Variant& variant, const Oracle& oracle,
                   Runner& runner);

}  // namespace convfuzz

// Finds the way back, among the variants that the user selected, to where a case once failed.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "harness/check/checker.h"
#include "harness/run/worker_runner.h"

namespace convfuzz {

// The variant that agrees with `options` in all but settings.
std::optional<Variant> BaseVariant(const Description& backend, const std::string& options);

// The base variant of the case's `found_on`, with those of its settings that the backend offers as
// alternatives for this case. Every other setting is the user's to choose, not the file's.
std::optional<Variant> Retrace(const Case& c, const Description& backend, const Checker& checker,
                               Runner& runner);

// Whether `outcome` shows a bug to be gone. A pass says nothing of code that did not run.
bool PassesOnSamePath(const Case& c, const std::set<std::string>& families, const Outcome& outcome);

// Restarts the worker and runs `history` on it, as a case that depends on it needs.
void ReplayHistory(std::span<const Trial> history, const Variant& variant, Runner& runner);

// `limits` for cases that take microseconds unless they hang, as minimal ones do.
Limits Impatient(Limits limits, const Target& target);

}  // namespace convfuzz

// What a CI system shows of a run. `run` is ViewOf(results).
#pragma once

#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

std::string JobSummary(const Json& run);
std::string Badge(size_t backend, const Json& run);

// A test for each row, and for each finding that has no row. Only a pass is a pass: unsupported,
// fallback and known issues are skipped.
std::string JUnit(const Results& results);

}  // namespace convfuzz

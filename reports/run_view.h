// A run in words and numbers, ready for any format to lay out.
#pragma once

#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// As in "1,234,567".
std::string WithCommas(int64_t count);

// What the run leaves unsaid of a backend, a phrase each.
std::vector<std::string> GapsOf(const BackendResults& backend, const Results& results);

// What ran, each backend's totals and findings, and the known issues that are fixed.
Json ViewOf(const Results& results);

}  // namespace convfuzz

// The HTML pages. Each is one file that needs no network, and links to the others by relative path.
#pragma once

#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// `run` is ViewOf(results).
std::string OverviewPage(const Results& results, Json run);
std::string BackendPage(size_t backend, const Results& results, Json run);

std::string FindingPage(const Finding& finding, const Results& results);

}  // namespace convfuzz

// What each backend claims of the suite's profiles, and how much of that it executed.
#pragma once

#include <string>
#include <vector>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// A line for each type, as in "f32: 2d 98%, 1d 100%".
std::vector<std::string> ProfileLinesOf(const BackendResults& backend);

// What has no row, a phrase each: profiles that are not claimed, and cases left out of the others.
std::vector<std::string> ProfileGapsOf(const BackendResults& backend);

// Capabilities by type, with a cell for each profile. False if the run has no profiles.
Json ProfileTableOf(const BackendResults& backend, const Results& results);

}  // namespace convfuzz

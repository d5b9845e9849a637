// Results as plain text.
#pragma once

#include <string>

#include "harness/conform/changes.h"

namespace convfuzz {

// Each backend's counts, a few lines for each finding, and the known issues that are fixed.
std::string FormatSummary(const Results& results);

// All that is known of one finding but its program.
std::string FormatFinding(const Finding& finding, const Results& results);

// Each kind of change, with its causes and an example of each.
std::string FormatChanges(const std::vector<Change>& changes);

}  // namespace convfuzz

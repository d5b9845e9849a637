// The usual name of the mistake that a finding's evidence points to.
#pragma once

#include <string>

#include "harness/triage/finding.h"

namespace convfuzz {

// As in "a tile's tail: out_channels = 17 fails, and 16 passes". Empty if none fits. It decides
// nothing.
std::string HintFor(const Finding& finding);

}  // namespace convfuzz

// Says what a finding is in one sentence, with the words of `wording.toml`.
#pragma once

#include <string>

#include "harness/triage/finding.h"

namespace convfuzz {

// As in "oneDNN gives wrong values for a grouped qint8 deconvolution with a sum post-op".
std::string TitleOf(const Finding& finding);

}  // namespace convfuzz

// Derives a suite's cases from the traits. It knows no backend and no bug.
#pragma once

#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

// The "quick/" cases of every profile, and then the "full/" ones. Deterministic.
std::vector<NamedCase> DeriveCases();

}  // namespace convfuzz

// Carries out a plan on oneDNN, with every buffer that the library touches between guard pages.
#pragma once

#include <string>
#include <vector>

#include "backends/onednn/plan.h"

namespace convfuzz::onednn {

// Asks oneDNN for an implementation of each call. Primitives are made when they first run.
Answer<Prepared> PrepareConvolution(Plan plan, DType input, Progress& progress);

// An `impl` setting for each implementation of the first call but the one that the plan takes.
std::vector<std::string> OtherImplementations(const Plan& plan);

}  // namespace convfuzz::onednn

// oneDNN's post-ops, as the steps after a convolution.
#pragma once

#include "harness/import/onednn_problem.h"

namespace convfuzz {

// `c` has its types. Throws Skip for a post-op that no step is.
void ReadOnednnPostOps(const OnednnProblem& problem, Case& c);

}  // namespace convfuzz

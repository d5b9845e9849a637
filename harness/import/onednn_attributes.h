// oneDNN's scales and zero points, and its other attributes but for post-ops.
#pragma once

#include "harness/import/onednn_problem.h"

namespace convfuzz {

// `c` has its types. Throws Skip for an attribute that changes the result, if no case can say it.
void ReadOnednnAttributes(const OnednnProblem& problem, Case& c, Imported& imported);

}  // namespace convfuzz

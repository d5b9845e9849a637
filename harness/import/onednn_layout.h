// oneDNN's format tags and strides, as a case's layouts.
#pragma once

#include "harness/import/onednn_problem.h"

namespace convfuzz {

// Leaves a layout that a case cannot name to the backend, with a note. Throws Skip for strides
// that no gap gives.
void ReadOnednnLayout(const OnednnProblem& problem, Case& c, Imported& imported);

}  // namespace convfuzz

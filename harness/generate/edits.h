// Small changes to a case. The minimizer takes those that simplify it, and the explainer and the
// mutator take any.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// May do nothing, or leave the case in need of Repair.
using Edit = std::function<void(Case&)>;

// Roughly from those that remove most to those that add.
const std::vector<Edit>& AllEdits();

// The edited and repaired case, if it is well formed and differs from `c`.
std::optional<Case> Apply(const Edit& edit, const Case& c);

}  // namespace convfuzz

// Tells the layers that a model might hold from those that only a test would, and grows a minimal
// case back towards the former. docs/findings.md states the rule.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// What keeps the case from being a plausible layer, as in "the batch is empty".
std::vector<std::string_view> OdditiesOf(const Case& c);

inline bool IsPlausible(const Case& c) { return OdditiesOf(c).empty(); }

// The case nearest to a usual layer for which `still_fails` holds, in about twenty tries.
Case GrowOrdinary(Case failing, const std::function<bool(const Case&)>& still_fails);

}  // namespace convfuzz

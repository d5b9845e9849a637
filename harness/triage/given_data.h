// Shrinks the tensors that a case is given: crops them along with its shapes, and gives up all
// that the failure does not need.
#pragma once

#include <functional>
#include <optional>

#include "harness/case/case.h"

namespace convfuzz {

// `edited`, which has no tensors, with those of `source` cropped or repeated to its shapes. Each
// axis keeps its start, or else its end. Nothing if the values do not suit its types.
std::optional<Case> Refitted(Case edited, const Case& source, bool keeps_end);

// Takes from the seed every tensor that still fails so.
Case WithFewerTensors(Case failing, const std::function<bool(const Case&)>& still_fails);

// Replaces a model's values by made-up ones of the same size, if that still fails.
Case Disguised(Case failing, const std::function<bool(const Case&)>& still_fails);

}  // namespace convfuzz

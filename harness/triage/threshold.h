// Shrinks a case of gigabytes. Each run takes many seconds, so it asks only the likeliest
// questions: whether the size matters at all, and past which power of two.
#pragma once

#include <functional>

#include "harness/triage/trigger.h"

namespace convfuzz {

struct Threshold {
  Case failing;
  // None if a small case fails too, in which case that is `failing`.
  std::optional<Contrast> contrast;
};

Threshold FindThreshold(const Case& streamed, const std::function<bool(const Case&)>& still_fails);

}  // namespace convfuzz

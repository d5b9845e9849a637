// Takes a trigger out of a case, and changes as little else as it can.
#pragma once

#include <span>
#include <vector>

#include "harness/triage/condition.h"

namespace convfuzz {

// Up to `count` cases near `c`, each without another term of `trigger`, the rarest first. None
// meets a condition in `barred`, and they meet as few in `shunned` as they can.
std::vector<Case> CuresOf(const Case& c, const Condition& trigger, size_t count,
                          std::span<const Condition* const> barred,
                          std::span<const Condition* const> shunned);

}  // namespace convfuzz

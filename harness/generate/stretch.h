// Cases with one long axis and little else, which meet the edge of any tile for next to no work.
#pragma once

#include <optional>

#include "harness/case/case.h"

namespace convfuzz {

// In this many turns, each axis is once past and once at a multiple of every usual tile size.
inline constexpr int64_t kStretchTurns = 21;

// `c`, with the axis whose turn it is made long and its other sizes cut down.
std::optional<Case> Stretched(Case c, int64_t turn);

}  // namespace convfuzz

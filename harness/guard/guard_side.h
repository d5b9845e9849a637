#pragma once

#include <cstdint>

#include "harness/format/names.h"

namespace convfuzz {

// The end of each buffer that touches its guard page. No buffer can touch both.
enum class GuardSide : uint8_t { kAfter, kBefore };
constexpr auto NamesOf(GuardSide) { return NameList("after", "before"); }

}  // namespace convfuzz

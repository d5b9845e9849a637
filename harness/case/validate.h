// The one validator. Every file, and every case that a transform makes, ends here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "harness/case/case.h"
#include "harness/nodes/rules.h"

namespace convfuzz {

// The limits keep a case within a workstation's reach.
// Of all inputs, or outputs, or weights. A case in which one tensor alone has more is streamed.
inline constexpr int64_t kMaxElements = int64_t{1} << 27;
inline constexpr int64_t kMaxStreamedElements = int64_t{1} << 34;
inline constexpr int64_t kMaxProducts = int64_t{1} << 37;
inline constexpr size_t kMaxInputs = 16;
inline constexpr size_t kMaxSteps = 8;

inline bool CanDifferentiate(const Case& c) {
  return !IsQuantized(c.dtype) && c.WeightType() == c.dtype && c.OutputType() == c.dtype;
}

// Says what is wrong with a malformed case, naming the key. An impossible case is well formed.
std::optional<std::string> FindFlaw(const Case& c);

inline bool IsWellFormed(const Case& c) { return !FindFlaw(c); }

}  // namespace convfuzz

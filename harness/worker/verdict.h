// What the oracle says of one case on one variant. docs/fuzzing.md defines each.
#pragma once

#include <cstdint>

#include "harness/case/names.h"

namespace convfuzz {

enum class Verdict : uint8_t {
  kPass,
  kFallback,
  kUnsupported,
  kWrongValues,
  kWrongShape,
  kCrash,
  kHang,
  kMemory,
  kRefused,
  kAcceptedInvalid,
  kContract,
  kHarnessError,
};
constexpr auto NamesOf(Verdict) {
  return NameList("pass", "fallback", "unsupported", "wrong_values", "wrong_shape", "crash", "hang",
                  "memory", "refused", "accepted_invalid", "contract", "harness_error");
}

// Whether the backend is at fault.
constexpr bool IsFailure(Verdict verdict) {
  return verdict >= Verdict::kWrongValues && verdict < Verdict::kHarnessError;
}

constexpr bool IsRight(Verdict verdict) { return verdict <= Verdict::kFallback; }

}  // namespace convfuzz

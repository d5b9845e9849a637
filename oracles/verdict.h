// What the oracle says of one case on one variant. docs/fuzzing.md defines each.
#pragma once

#include <cstdint>

#include "harness/format/names.h"

namespace convfuzz {

enum class Verdict : uint8_t {
  kPass,
  kAllowed,
  kFallback,
  kRejected,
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
  return NameList("pass", "allowed", "fallback", "rejected", "unsupported", "wrong_values",
                  "wrong_shape", "crash", "hang", "memory", "refused", "accepted_invalid",
                  "contract", "harness_error");
}

// Whether the backend is at fault.
constexpr bool IsFailure(Verdict verdict) {
  return verdict >= Verdict::kWrongValues && verdict < Verdict::kHarnessError;
}

constexpr bool IsDeath(Verdict kind) { return kind == Verdict::kCrash || kind == Verdict::kMemory; }
constexpr bool IsWrongOutput(Verdict kind) {
  return kind == Verdict::kWrongValues || kind == Verdict::kWrongShape;
}

// Whether the backend gave an answer that it may give.
constexpr bool IsRight(Verdict verdict) { return verdict <= Verdict::kRejected; }

// Whether the backend under test computed that answer itself.
constexpr bool IsComputed(Verdict verdict) { return verdict <= Verdict::kAllowed; }

// Whether the backend under test left the case alone.
constexpr bool IsUnchecked(Verdict verdict) {
  return verdict == Verdict::kFallback || verdict == Verdict::kUnsupported;
}

}  // namespace convfuzz

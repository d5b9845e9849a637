// What a node states its rules to, when a case is validated.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>

#include "harness/nodes/convolution.h"

namespace convfuzz {

// Keeps every size and index within 64 bits.
inline constexpr int64_t kMaxDimension = int64_t{1} << 24;

// Keeps the first broken rule. Later rules of one group still run, so they must not rely on it.
class Rules {
 public:
  template <typename... Args>
  bool Require(bool holds, fmt::format_string<const Args&...> message, const Args&... args) {
    if (!holds && !flaw_) flaw_ = fmt::vformat(message, fmt::make_format_args(args...));
    return holds;
  }
  void Range(std::string_view key, int64_t value, int64_t min, int64_t max = kMaxDimension) {
    Require(value >= min && value <= max, "{} has the value {}, outside {} to {}", key, value, min,
            max);
  }
  void Pairs(std::string_view key, const std::vector<PadPair>& pairs, size_t rank,
             int64_t min = 0) {
    Require(pairs.size() == rank, "{} has {} pairs, but the inputs have {} spatial axes", key,
            pairs.size(), rank);
    for (const PadPair& pair : pairs) {
      for (const int64_t amount : pair) Range(key, amount, min);
    }
  }
  const std::optional<std::string>& flaw() const { return flaw_; }

 private:
  std::optional<std::string> flaw_;
};

}  // namespace convfuzz

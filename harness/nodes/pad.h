// A separate pad operator before the convolution.
#pragma once

#include <algorithm>

#include "harness/nodes/convolution.h"

namespace convfuzz {

enum class PadMode : uint8_t { kZeros, kReflect, kReplicate, kCircular };
constexpr auto NamesOf(PadMode) { return NameList("zeros", "reflect", "replicate", "circular"); }

namespace node {

struct Pad {
  PadMode mode = PadMode::kZeros;
  std::vector<PadPair> padding;  // One per spatial axis.

  static constexpr auto Schema() {
    return std::tuple(Key("mode", &Pad::mode, Presence::kAlways),
                      Key("padding", &Pad::padding).As<ByHand>());
  }

  void Grow(Dims& shape) const {
    for (size_t i = 0; i < padding.size(); ++i) shape[2 + i] += padding[i][0] + padding[i][1];
  }

  // The most that one end of an axis of this size can get.
  int64_t Widest(int64_t size) const {
    return mode == PadMode::kReflect ? size - 1 : mode == PadMode::kCircular ? size : INT64_MAX;
  }

  // Also grows `shape`.
  void Check(auto& rules, Dims& shape) const {
    rules.Pairs("before.padding", padding, shape.size() - 2);
    if (rules.flaw()) return;
    for (size_t i = 0; i < padding.size(); ++i) {
      const int64_t widest = std::ranges::max(padding[i]);
      rules.Require(widest <= Widest(shape[2 + i]),
                    "before has {} padding of {}, too wide for an axis of size {}", Name(mode),
                    widest, shape[2 + i]);
    }
    Grow(shape);
  }

  // The position that position `i`, counted from the unpadded start, copies; or -1 for a zero.
  int64_t Source(int64_t i, int64_t size) const {
    if (i >= 0 && i < size) return i;
    if (mode == PadMode::kReflect) return i < 0 ? -i : 2 * (size - 1) - i;
    if (mode == PadMode::kReplicate) return i < 0 ? 0 : size - 1;
    return mode == PadMode::kCircular ? (i + size) % size : -1;
  }

  bool operator==(const Pad&) const = default;
};

}  // namespace node
}  // namespace convfuzz

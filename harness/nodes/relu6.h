// min(max(x, 0), 6).
#pragma once

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct Relu6 : Node {
  static constexpr Kind kKind{"relu6", "activation"};

  std::optional<Interval> Bounds() const { return Interval{0, 6}; }
  std::optional<Interval> Focus() const { return Bounds(); }
  void Compute(Computation& value, const Site& /*site*/) const { value.Clamp(0, 6); }
  bool operator==(const Relu6&) const = default;
};

template <>
struct Numbered<1> : std::type_identity<Relu6> {};

}  // namespace convfuzz::node

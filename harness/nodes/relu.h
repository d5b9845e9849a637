// max(x, 0).
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct Relu : Node {
  static constexpr Kind kKind{"relu", "activation"};

  std::optional<Interval> Bounds() const { return Interval{0, HUGE_VALF}; }
  void Compute(Computation& value, const Site& /*site*/) const { value.Clamp(0, HUGE_VAL); }
  bool operator==(const Relu&) const = default;
};

template <>
struct Numbered<0> : std::type_identity<Relu> {};

}  // namespace convfuzz::node

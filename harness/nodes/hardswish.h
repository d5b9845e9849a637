// x * clamp(x + 3, 0, 6) / 6, as in MobileNetV3.
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct Hardswish : Node {
  static constexpr Kind kKind{.name = "hardswish", .sort = "activation", .is_feature = true};

  std::optional<Interval> Focus() const { return Interval{-3, 3}; }

  // Kernels find the gate, which is at most 1, as (x + 3) / 6 or as x / 6 + 1/2 with a rounded
  // sixth. That takes three roundings, and the product a fourth. Well below -3 the gate is shut.
  // The slope, which is at most 1.5, takes three.
  void Compute(Computation& value, const Site& /*site*/) const {
    value.Map({.value = [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; },
               .slope = [](double x) { return x <= -3 ? 0
                                              : x < 3 ? x / 3 + 0.5
                                                      : 1; },
               .turns = {-3.25, -3, -1.5, 0, 3},
               .error = [](double x) { return x < -3.25 ? 0 : 4 * std::abs(x); },
               .slope_error = 5});
  }
  bool operator==(const Hardswish&) const = default;
};

template <>
struct Numbered<9> : std::type_identity<Hardswish> {};

}  // namespace convfuzz::node

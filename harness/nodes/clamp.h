// Keeps each element between two bounds.
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct Clamp : Node {
  static constexpr Kind kKind{"clamp", "activation"};

  float min = -1;
  float max = 1;

  static constexpr auto Schema() {
    return std::tuple(Key("min", &Clamp::min, Presence::kRequired),
                      Key("max", &Clamp::max, Presence::kRequired));
  }
  void Check(auto& rules, int64_t& /*channels*/) const {
    rules.Require(std::isfinite(min) && std::isfinite(max) && min < max,
                  "then has a clamp from {} to {}; min must be below max", min, max);
  }
  void Draw(auto& random) {
    min = random.Pick({-4.0F, -1.0F, -1.0F, 0.0F, 1.0F});
    max = min + random.Pick({2.0F, 2.0F, 5.0F, 8.0F});
  }
  std::optional<Interval> Bounds() const { return Interval{min, max}; }
  std::optional<Interval> Focus() const { return Bounds(); }
  void Compute(Computation& value, const Site& /*site*/) const { value.Clamp(min, max); }
  bool operator==(const Clamp&) const = default;
};

template <>
struct Numbered<2> : std::type_identity<Clamp> {};

}  // namespace convfuzz::node

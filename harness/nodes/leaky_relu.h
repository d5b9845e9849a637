// x where it is positive, and x times a slope elsewhere.
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct LeakyRelu : Node {
  static constexpr Kind kKind{.name = "leaky_relu", .sort = "activation", .is_feature = true};

  double slope = 0.25;  // A backend rounds it to its own type.

  static constexpr auto Schema() {
    return std::tuple(Key("slope", &LeakyRelu::slope, Presence::kAlways));
  }
  static bool Takes(double slope) { return slope >= 0x1p-10 && slope <= 1; }
  void Check(auto& rules, int64_t& /*channels*/) const {
    rules.Require(Takes(slope), "then has a leaky_relu of slope {}, outside 2^-10 to 1", slope);
  }
  void Draw(auto& random) { slope = random.Pick({0.5, 0.25, 0.125, 0.2, 0.1, 0.01}); }

  // The slope may be rounded to the kernel's type, and so is the product, unless that only scales
  // by a power of two.
  void Compute(Computation& value, const Site& /*site*/) const {
    const double factor = slope;
    const double roundings = factor == std::ldexp(1, std::ilogb(factor)) ? 0 : 3;
    value.Map({.value = [=](double x) { return x > 0 ? x : x * factor; },
               .slope = [=](double x) { return x > 0 ? 1 : factor; },
               .turns = {0},
               .error = [=](double x) { return x > 0 ? 0 : -x * factor * roundings; },
               .slope_error = factor * roundings});
  }
  bool operator==(const LeakyRelu&) const = default;
};

template <>
struct Numbered<8> : std::type_identity<LeakyRelu> {};

}  // namespace convfuzz::node

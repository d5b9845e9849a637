// 1 / (1 + exp(-x)).
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct Sigmoid : Node {
  static constexpr Kind kKind{.name = "sigmoid", .sort = "activation", .is_feature = true};

  std::optional<Interval> Focus() const { return Interval{-4, 4}; }

  // The bound is absolute, since kernels reflect about 1/2 or fit a rational function. It is what
  // Vulkan's precision rules give: 3 + 2|x| ulps in exp, which move the result by under 2 units, 1
  // for the sum, and 2.5 ulps, or 5 units, for the division. The slope is found from that result.
  void Compute(Computation& value, const Site& /*site*/) const {
    value.Map({.value = [](double x) { return 1 / (1 + std::exp(-x)); },
               .slope = [](double x) { return 1 / (2 + std::exp(x) + std::exp(-x)); },
               .turns = {0},
               .error = [](double) { return 8.0; },
               .slope_error = 10});
  }
  bool operator==(const Sigmoid&) const = default;
};

template <>
struct Numbered<10> : std::type_identity<Sigmoid> {};

}  // namespace convfuzz::node

// Batch normalization in inference. Its operands are gamma, beta, mean and variance, each f32 [C].
#pragma once

#include <cmath>

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct BatchNorm : Node {
  static constexpr Kind kKind{"batch_norm", "batch norm"};
  // A power of two, so that exact data can make variance + epsilon a square.
  static constexpr float kEpsilon = 0x1p-10F;

  // It doubles some channels, and its square root costs a few ulps that must stay below a level.
  void Reserve(Headroom& headroom) const {
    headroom.largest_level = std::min<int64_t>(headroom.largest_level, 1 << 14) / 2;
    headroom.addends += 2;
  }

  std::vector<Tensor> Operands(OperandSource& source) const {
    std::vector<double> roots(source.channels());  // Of variance + epsilon.
    for (double& root : roots) root = source.exact() ? source.Between(1, 2) : 0.7 + source.Unit();
    const auto make = [&](auto draw) {
      std::vector<double> values = roots;
      for (double& value : values) value = draw(value);
      return Tensor::From(DType::kF32, {source.channels()}, values);
    };
    const auto gamma = [&](double root) {
      if (source.exact()) return source.Level(2) * root;
      const double drawn = source.Real();
      return drawn + std::copysign(0.5, drawn);
    };
    const auto shift = [&](double) { return source.Shift(); };
    return {make(gamma), make(shift), make(shift),
            make([](double root) { return root * root - kEpsilon; })};
  }

  void Compute(Computation& value, const Site& site) const {
    std::vector<double> factors = site.operands[0].Values();
    std::vector<double> minus_mean = site.operands[2].Values();
    const std::vector<double> variance = site.operands[3].Values();
    for (size_t i = 0; i < factors.size(); ++i) {
      factors[i] /= std::sqrt(variance[i] + kEpsilon);
      minus_mean[i] = -minus_mean[i];
    }
    value.Shift(minus_mean);
    value.Scale(factors);
    value.Shift(site.operands[1].Values());
  }

  bool operator==(const BatchNorm&) const = default;
};

template <>
struct Numbered<5> : std::type_identity<BatchNorm> {};

}  // namespace convfuzz::node

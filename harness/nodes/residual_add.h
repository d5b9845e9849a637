// Adds a tensor of the same shape. It has an operand for each input, typed as a channel_add's.
#pragma once

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct ResidualAdd : Node {
  static constexpr Kind kKind{.name = "residual_add", .sort = "add", .has_operand_per_input = true};

  void Reserve(Headroom& headroom) const { ++headroom.addends; }
  std::vector<Tensor> Operands(OperandSource& source) const { return source.AddendPerInput(); }
  void Compute(Computation& value, const Site& site) const { value.Add(site.operands[site.input]); }
  bool operator==(const ResidualAdd&) const = default;
};

template <>
struct Numbered<4> : std::type_identity<ResidualAdd> {};

}  // namespace convfuzz::node

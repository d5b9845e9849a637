// Adds a value per channel. Its one operand is [C], of the output's type, or f32 if that is int32.
#pragma once

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct ChannelAdd : Node {
  static constexpr Kind kKind{"channel_add", "add"};

  void Reserve(Headroom& headroom) const { ++headroom.addends; }
  std::vector<Tensor> Operands(OperandSource& source) const { return {source.ChannelAddend()}; }
  void Compute(Computation& value, const Site& site) const { value.Add(site.operands[0]); }
  bool operator==(const ChannelAdd&) const = default;
};

template <>
struct Numbered<3> : std::type_identity<ChannelAdd> {};

}  // namespace convfuzz::node

// Makes the value at this point another output of the graph, which a fusion must not swallow.
#pragma once

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct SecondConsumer : Node {
  static constexpr Kind kKind{.name = "second_consumer", .emits = true};

  void Compute(Computation& value, const Site& /*site*/) const { value.Emit(); }
  bool operator==(const SecondConsumer&) const = default;
};

template <>
struct Numbered<6> : std::type_identity<SecondConsumer> {};

}  // namespace convfuzz::node

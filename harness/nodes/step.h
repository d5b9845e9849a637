// An operator after the convolution, of any kind. To include a kind's header here registers it.
#pragma once

#include <variant>

#include "harness/nodes/batch_norm.h"
#include "harness/nodes/channel_add.h"
#include "harness/nodes/clamp.h"
#include "harness/nodes/hardswish.h"
#include "harness/nodes/later_conv.h"
#include "harness/nodes/leaky_relu.h"
#include "harness/nodes/relu.h"
#include "harness/nodes/relu6.h"
#include "harness/nodes/residual_add.h"
#include "harness/nodes/second_consumer.h"
#include "harness/nodes/sigmoid.h"

namespace convfuzz {
namespace node {

template <typename... Kinds>
auto CollectKinds() {
  if constexpr (requires { typename Numbered<sizeof...(Kinds)>::type; }) {
    return CollectKinds<Kinds..., typename Numbered<sizeof...(Kinds)>::type>();
  } else {
    return std::variant<Kinds...>();
  }
}
using Any = decltype(CollectKinds());

}  // namespace node

struct Step {
  node::Any node;

  // One of each kind, with its defaults.
  static const std::vector<Step>& All();

  template <typename Kind>
  bool Is() const {
    return std::holds_alternative<Kind>(node);
  }
  // Null if it is of another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&node);
  }
  auto Visit(auto visit) const { return std::visit(visit, node); }
  auto Visit(auto visit) { return std::visit(visit, node); }

  const node::Kind& kind() const;
  bool Convolves() const { return kind().convolves; }
  std::optional<node::Interval> Bounds() const;
  bool Clamps() const { return Bounds().has_value(); }
  std::optional<node::Interval> Focus() const;

  static constexpr auto Schema() { return std::tuple(Key("node", &Step::node)); }
  bool operator==(const Step&) const = default;
};

template <typename Kind>
int64_t CountSteps(const std::vector<Step>& steps) {
  return std::ranges::count_if(steps, &Step::Is<Kind>);
}

}  // namespace convfuzz

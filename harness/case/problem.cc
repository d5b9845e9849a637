#include "harness/case/problem.h"

#include <algorithm>

namespace convfuzz {

bool Problem::IsHeld() const {
  bool held = true;
  ForEachTensor(*this, [&](const Tensor& tensor) { held &= !tensor.source; });
  return held;
}

void Problem::Compute(size_t input, Computation& value) const {
  const Graph& graph = graphs[input];
  for (const node::Pad& pad : spelled.before) value.Pad(pad);
  value.Convolve(graph.conv, weight, bias ? &*bias : nullptr);
  for (size_t i = 0; i < spelled.then.size(); ++i) {
    const node::Site site{operands[i], input, graph.ConvBefore(spelled.then, i + 1)};
    value.Begin(i);
    spelled.then[i].Visit([&](const auto& node) { node.Compute(value, site); });
  }
}

}  // namespace convfuzz

#include "harness/case/problem.h"

#include <algorithm>
#include <utility>

namespace convfuzz {

bool Problem::IsHeld() const {
  bool held = true;
  ForEachTensor(*this, [&](const Tensor& tensor) { held &= !tensor.source; });
  return held;
}

Problem Problem::OnInputs(const std::vector<size_t>& chosen) const {
  const auto keep = [&](auto& list) {
    const auto all = std::exchange(list, {});
    for (const size_t input : chosen) list.push_back(all[input]);
  };
  Problem part = *this;
  keep(part.spelled.inputs);
  keep(part.graphs);
  keep(part.inputs);
  if (spelled.output_padding.size() > 1) keep(part.spelled.output_padding);
  if (!output_gradients.empty()) keep(part.output_gradients);
  for (size_t step = 0; step < operands.size(); ++step) {
    if (spelled.then[step].kind().has_operand_per_input) keep(part.operands[step]);
  }
  part.spelled.tensors = {};
  return part;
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

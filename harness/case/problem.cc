#include "harness/case/problem.h"

#include <algorithm>
#include <utility>

namespace convfuzz {

bool Problem::IsHeld() const {
  bool held = true;
  ForEachTensor(*this, [&](const Tensor& tensor) { held &= !tensor.source; });
  return held;
}

namespace {

// An empty list is one that the case does not have.
void Keep(auto& list, const std::vector<size_t>& chosen) {
  if (list.empty()) return;
  const auto all = std::exchange(list, {});
  for (const size_t input : chosen) list.push_back(all[input]);
}

void KeepTensors(auto& tensors, const Case& c, const std::vector<size_t>& chosen) {
  Keep(tensors.inputs, chosen);
  Keep(tensors.output_gradients, chosen);
  for (size_t step = 0; step < tensors.operands.size(); ++step) {
    if (c.then[step].kind().has_operand_per_input) Keep(tensors.operands[step], chosen);
  }
}

}  // namespace

Case OnInputs(Case c, const std::vector<size_t>& chosen) {
  Keep(c.inputs, chosen);
  if (c.output_padding.size() > 1) Keep(c.output_padding, chosen);
  KeepTensors(c.tensors, c, chosen);
  return c;
}

Problem Problem::OnInputs(const std::vector<size_t>& chosen) const {
  Problem part = *this;
  part.spelled.tensors = {};
  part.spelled = convfuzz::OnInputs(std::move(part.spelled), chosen);
  Keep(part.graphs, chosen);
  KeepTensors(part, spelled, chosen);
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

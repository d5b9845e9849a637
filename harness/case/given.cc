#include "harness/case/given.h"

#include <fmt/format.h>

#include "harness/case/graph.h"

namespace convfuzz {
namespace {

// Gives a step's operands their types and shapes, and no values.
class OperandShapes : public OperandSource {
 public:
  OperandShapes(const Case& c, const std::vector<Graph>& graphs, size_t step)
      : c_(c), graphs_(graphs), step_(step) {}

  Tensor ChannelAddend() override { return {c_.AddendType(), {channels()}}; }
  std::vector<Tensor> AddendPerInput() override {
    std::vector<Tensor> addends;
    addends.reserve(graphs_.size());
    for (const Graph& graph : graphs_)
      addends.push_back({c_.AddendType(), graph.ShapeBefore(c_.then, step_)});
    return addends;
  }
  Tensor Weight() override {
    return {c_.WeightType(), graphs_[0].ConvBefore(c_.then, step_ + 1).WeightShape()};
  }

  bool exact() const override { return true; }
  int64_t channels() const override { return graphs_[0].ConvBefore(c_.then, step_).out_channels; }
  int64_t Between(int64_t low, int64_t /*high*/) override { return low; }
  double Unit() override { return 0; }
  double Level(int64_t /*largest*/) override { return 0; }
  double Real() override { return 0; }
  double Shift() override { return 0; }

 private:
  const Case& c_;
  const std::vector<Graph>& graphs_;
  size_t step_;
};

template <typename Item>
const Item& ItemOrNone(const std::vector<Item>& items, size_t index) {
  static const Item none;
  return index < items.size() ? items[index] : none;
}

template <typename Item>
Item& ItemAmong(std::vector<Item>& items, size_t index, size_t count) {
  items.resize(std::max({items.size(), index + 1, count}));
  return items[index];
}

}  // namespace

std::string Given::Name() const {
  if (role == Role::kWeight) return "weight";
  if (role == Role::kBias) return "bias";
  if (role == Role::kOperand) return fmt::format("then.{}.{}", step, index);
  return fmt::format("{}.{}", role == Role::kInput ? "input" : "output_gradient", index);
}

const std::vector<double>& Given::In(const ExplicitTensors& tensors) const {
  if (role == Role::kWeight) return tensors.weight;
  if (role == Role::kBias) return tensors.bias;
  return ItemOrNone(role == Role::kInput     ? tensors.inputs
                    : role == Role::kOperand ? ItemOrNone(tensors.operands, step)
                                             : tensors.output_gradients,
                    index);
}

void Given::Set(Case& c, std::vector<double> values) const {
  ExplicitTensors& tensors = c.tensors;
  if (role == Role::kOperand) {
    ItemAmong(ItemAmong(tensors.operands, step, c.then.size()), index, 0) = std::move(values);
  } else if (role == Role::kWeight || role == Role::kBias) {
    (role == Role::kWeight ? tensors.weight : tensors.bias) = std::move(values);
  } else {
    ItemAmong(role == Role::kInput ? tensors.inputs : tensors.output_gradients, index,
              c.inputs.size()) = std::move(values);
  }
}

std::vector<Given> AllGiven(const Case& c) {
  using enum Given::Role;
  const std::vector<Graph> graphs = Resolve(c);
  std::vector<Given> all = {{kWeight, c.WeightType(), graphs[0].conv.WeightShape()}};
  if (c.bias) all.push_back({kBias, c.BiasType(), {c.out_channels}});
  for (size_t i = 0; i < graphs.size(); ++i) {
    all.push_back(
        {kInput, c.dtype == DType::kQint8Dynamic ? DType::kF32 : c.dtype, c.inputs[i], i});
    if (!c.gradients.empty())
      all.push_back({kOutputGradient, c.dtype, graphs[i].ShapeBefore(c.then, c.then.size()), i});
  }
  for (size_t step = 0; step < c.then.size(); ++step) {
    OperandShapes shapes(c, graphs, step);
    size_t index = 0;
    for (Tensor& operand : c.then[step].Visit([&](auto& node) { return node.Operands(shapes); }))
      all.push_back({kOperand, operand.type, std::move(operand.shape), index++, step});
  }
  return all;
}

}  // namespace convfuzz

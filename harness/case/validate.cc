#include "harness/case/validate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

#include "harness/case/given.h"
#include "harness/case/graph.h"
#include "harness/nodes/rules.h"
#include "harness/tensor/admitted.h"

namespace convfuzz {
namespace {

void CheckInputs(const Case& c, Rules& rules) {
  rules.Require(!c.inputs.empty() && c.inputs.size() <= kMaxInputs,
                "inputs has {} shapes; give 1 to {}", c.inputs.size(), kMaxInputs);
  for (const Dims& shape : c.inputs) {
    if (!rules.Require(shape.size() >= 3 && shape.size() <= 5,
                       "inputs has a shape of {} numbers; give [N, C] and 1 to 3 spatial sizes",
                       shape.size())) {
      return;
    }
    rules.Require(shape.size() == c.inputs[0].size() && shape[1] == c.in_channels(),
                  "inputs has {} after {}; shapes on one operator share their rank and channels",
                  shape, c.inputs[0]);
    for (size_t i = 0; i < shape.size(); ++i)
      rules.Range("inputs", shape[i], i == 0 ? 0 : 1,
                  i == 1 ? kMaxDimension : kMaxStreamedElements);
  }
}

void CheckArguments(const Case& c, Rules& rules) {
  c.Check(rules, c.inputs);
  if (c.layout) {
    rules.Range("layout.input_channel_gap", c.layout->input_channel_gap, 0, 1024);
    rules.Range("layout.input_row_gap", c.layout->input_row_gap, 0, 1024);
    rules.Range("layout.output_channel_gap", c.layout->output_channel_gap, 0, 1024);
  }
  rules.Range("data.magnitude", c.data.magnitude, 1, 1024);
  rules.Range("data.sparse_pass", c.data.sparse_pass.value_or(0), 0);
}

void CheckSteps(const Case& c, Rules& rules) {
  rules.Require(c.before.size() <= kMaxSteps, "before has more than {} ops", kMaxSteps);
  rules.Require(c.then.size() <= kMaxSteps, "then has more than {} ops", kMaxSteps);
  for (Dims shape : c.inputs) {
    for (const node::Pad& pad : c.before) pad.Check(rules, shape);
  }
  int64_t channels = c.out_channels;
  for (const Step& step : c.then) {
    step.Visit([&](const auto& node) { node.Check(rules, channels); });
    rules.Require(!step.Convolves() || c.OutputType() == c.dtype,
                  "then has a conv, which needs the output type to be the input's, not {} after {}",
                  Name(c.OutputType()), Name(c.dtype));
  }
}

void CheckTypes(const Case& c, Rules& rules) {
  const DType weight = c.WeightType();
  const DType output = c.OutputType();
  const bool byte_weights = weight == DType::kQint8 || weight == DType::kQuint8;
  rules.Require(c.dtype != DType::kInt32, "dtype is int32, which only an output can be");
  rules.Require(byte_weights || (!IsQuantized(weight) && !IsQuantized(c.dtype)),
                "weight_dtype is {}, which does not go with {} input; use qint8 or quint8",
                Name(weight), Name(c.dtype));
  rules.Require(output != DType::kQint8Dynamic && (IsCoded(c.dtype) || !IsCoded(output)),
                "output_dtype is {}, which {} input cannot give", Name(output), Name(c.dtype));
}

void CheckQuantization(const Case& c, Rules& rules) {
  const QuantizationSpec& q = c.quantization;
  const auto check = [&](std::string_view tensor, DType type, std::optional<int32_t> zero_point,
                         std::optional<float> scale) {
    rules.Require(IsCoded(type) || (!zero_point && !scale),
                  "quantization gives the {} a scale or zero point, but its type is {}", tensor,
                  Name(type));
    rules.Require(!zero_point || (*zero_point >= Facts(type).min && *zero_point <= Facts(type).max),
                  "quantization.{}_zero_point is {}, outside the range of {}", tensor,
                  zero_point.value_or(0), Name(type));
    // Products and quotients of three such scales are still normal floats.
    rules.Require(!scale || (*scale >= 0x1p-40F && *scale <= 0x1p40F),
                  "quantization.{}_scale is {}, outside 2^-40 to 2^40", tensor, scale.value_or(0));
  };
  check("input", c.dtype, q.input_zero_point, q.input_scale);
  check("output", c.OutputType(), q.output_zero_point, q.output_scale);
  check("bias", c.BiasType(), std::nullopt, q.bias_scale);
  check("weight", c.WeightType(), q.weight_zero_point, std::nullopt);
  for (const float scale : q.weight_scale) check("weight", c.WeightType(), std::nullopt, scale);
  rules.Require(!q.per_channel.value_or(false) || IsCoded(c.WeightType()),
                "quantization.per_channel is set, but the weights are {}", Name(c.WeightType()));
  if (q.weight_scale.empty()) return;
  const int64_t wanted = ResolveZeroPoints(c).per_channel ? c.out_channels : 1;
  rules.Require(std::ssize(q.weight_scale) == wanted,
                "quantization.weight_scale has {} values where {} are needed",
                q.weight_scale.size(), wanted);
}

void CheckValues(std::string_view key, const std::vector<double>& values, int64_t count, DType type,
                 Rules& rules) {
  rules.Require(std::ssize(values) == count, "tensors.{} has {} values where {} are needed", key,
                values.size(), count);
  for (const double value : values) {
    if (!std::isfinite(value) && !IsQuantized(type)) continue;
    rules.Require(value >= Facts(type).min && value <= Facts(type).max &&
                      (!IsCoded(type) || value == std::trunc(value)),
                  "tensors.{} has the value {}, which is not a {}", key, value, Name(type));
  }
}

void CheckSizes(const Case& c, Rules& rules) {
  const std::vector<Graph> graphs = Resolve(c);
  const Layout layout = c.layout.value_or(Layout{});
  const bool streamed = FootprintOf(c, graphs).IsStreamed();
  const int64_t most = streamed ? kMaxStreamedElements : kMaxElements;
  for (const Dims& shape : c.inputs) {
    for (const int64_t size : shape)
      rules.Range("inputs", size, 0, streamed ? most : kMaxDimension);
  }
  // An empty batch or output does not excuse a size that a backend would overflow on.
  const auto add = [most](int64_t& total, Dims shape, int64_t channel_gap, int64_t row_gap) {
    shape[1] += channel_gap;
    shape.back() += row_gap;
    for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
    total += std::min(Elements(shape), most + 1);
  };
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t weights = 0;
  add(weights, graphs[0].conv.WeightShape(), 0, 0);
  for (const Geometry& conv : graphs[0].later_convs) add(weights, conv.WeightShape(), 0, 0);
  for (const Graph& graph : graphs) {
    add(inputs, graph.conv.InputShape(), layout.input_channel_gap, layout.input_row_gap);
    add(outputs, graph.conv.OutputShape(), layout.output_channel_gap, 0);
    for (const Axis& axis : graph.conv.axes) {
      rules.Require(axis.span() <= kMaxDimension, "kernel and dilation span {}, more than {}",
                    axis.span(), kMaxDimension);
    }
    for (const Geometry& conv : graph.later_convs) {
      add(outputs, conv.OutputShape(), layout.output_channel_gap, 0);
      rules.Require(conv.IsPossible() || !graph.conv.IsPossible(),
                    "then has a conv whose kernel is larger than its padded input");
    }
  }
  rules.Require(inputs <= most, "inputs hold more than {} elements", most);
  rules.Require(weights <= most, "kernel and out_channels give more than {} weights", most);
  rules.Require(outputs <= most,
                "inputs, out_channels, stride and padding give more than {} outputs", most);
  rules.Require(Products(graphs) <= kMaxProducts,
                "inputs, kernel and out_channels need more than {} multiplications", kMaxProducts);
  rules.Require(
      !streamed || (CanBeJudgedInBlocks(c) && c.inputs.size() == 1 && !c.IsInvalid() &&
                    graphs[0].conv.Taps() <= kLargestHeld),
      "inputs, kernel and out_channels give a tensor of more than {} elements, which goes only "
      "with one input, "
      "sums of up to {} products, and no pad op, second conv, gradients, invalid or qint8_dynamic",
      kMaxElements, kLargestHeld);
}

void CheckTensors(const Case& c, Rules& rules) {
  const ExplicitTensors& given = c.tensors;
  if (!given.weight.empty()) {
    CheckValues("weight", given.weight, Elements(Resolve(c, 0).conv.WeightShape()), c.WeightType(),
                rules);
  }
  if (!given.bias.empty()) {
    rules.Require(c.bias, R"(tensors.bias is given, so set "bias": true)");
    CheckValues("bias", given.bias, c.out_channels, c.BiasType(), rules);
  }
  for (const auto& [key, lists] :
       {std::pair{"inputs", &given.inputs}, {"output_gradients", &given.output_gradients}}) {
    if (lists->empty() ||
        !rules.Require(lists->size() == c.inputs.size(), "tensors.{} has {} lists for {} inputs",
                       key, lists->size(), c.inputs.size()))
      continue;
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      const Dims shape =
          lists == &given.inputs ? c.inputs[i] : Resolve(c, i).ShapeBefore(c.then, c.then.size());
      CheckValues(key, (*lists)[i], Elements(shape), c.dtype, rules);
    }
  }
}

void CheckOperands(const Case& c, Rules& rules) {
  const auto& operands = c.tensors.operands;
  if (operands.empty() ||
      !rules.Require(operands.size() == c.then.size(), "tensors.operands has {} lists for {} ops",
                     operands.size(), c.then.size()))
    return;
  std::vector<size_t> counts(operands.size());
  for (const Given& given : AllGiven(c)) {
    if (given.role != Given::Role::kOperand || operands[given.step].empty()) continue;
    ++counts[given.step];
    CheckValues("operands", given.In(c.tensors), Elements(given.shape), given.type, rules);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    rules.Require(operands[i].size() == counts[i], "tensors.operands gives {} tensors to a {}",
                  operands[i].size(), c.then[i].kind().name);
  }
}

void CheckGradients(const Case& c, Rules& rules) {
  for (const Gradient gradient : c.gradients)
    rules.Require(std::ranges::count(c.gradients, gradient) == 1, "gradients has \"{}\" twice",
                  Name(gradient));
  rules.Require(c.gradients.empty() || CanDifferentiate(c),
                "gradients needs one float type, not dtype {}, weight_dtype {} and output_dtype {}",
                Name(c.dtype), Name(c.WeightType()), Name(c.OutputType()));
  rules.Require(c.bias || !c.Wants(Gradient::kBias),
                R"(gradients has "bias", so set "bias": true)");
  rules.Require(
      !c.gradients.empty() || (c.tensors.output_gradients.empty() && !c.output_gradient_view),
      "an output gradient is given, so name some in gradients");
  rules.Require(c.data.special.empty() || !IsQuantized(c.dtype),
                "data.special needs a float dtype, not {}", Name(c.dtype));
  rules.Require(c.data.special.size() <= 3, "data.special has more than 3 values");
}

void CheckViews(const Case& c, Rules& rules) {
  Dims dims(c.rank() + 2);
  std::iota(dims.begin(), dims.end(), 0);
  for (const auto& [key, view] : {std::pair{"input_view", &c.input_view},
                                  {"weight_view", &c.weight_view},
                                  {"output_gradient_view", &c.output_gradient_view}}) {
    if (!*view) continue;
    rules.Require((*view)->order.empty() || std::ranges::is_permutation((*view)->order, dims),
                  "{}.order is {}, where it needs {} in any order", key, (*view)->order, dims);
    rules.Range(std::string(key) + ".step", (*view)->step, view == &c.output_gradient_view ? 0 : 1,
                8);
  }
  for (const std::vector<double>& values : c.tensors.output_gradients) {
    rules.Require(
        c.output_gradient_view.value_or(View{}).step > 0 ||
            std::ranges::all_of(values, [&](double v) { return IsSameValue(v, values[0]); }),
        "tensors.output_gradients has several values, but its view's step is 0");
  }
}

void CheckInvalid(const Case& c, Rules& rules) {
  if (!c.IsInvalid()) return;
  rules.Require(c.invalid.Numbers().size() <= 64, "invalid has more than 64 numbers");
  rules.Require(c.bias || !c.invalid.bias_shape,
                R"(invalid.bias_shape is given, so set "bias": true)");
  rules.Require(c.transposed() || !c.invalid.output_padding,
                R"(invalid.output_padding needs "op": "conv_transpose")");
  for (const auto* shape :
       {&c.invalid.input_shape, &c.invalid.weight_shape, &c.invalid.bias_shape}) {
    if (!*shape) continue;
    for (const int64_t size : **shape) rules.Range("a shape in invalid", size, 0);
    rules.Require((*shape)->size() <= 8 && Elements(**shape) <= kLargestHeld,
                  "invalid has a shape of over 8 numbers or {} elements", kLargestHeld);
  }
}

}  // namespace

std::optional<std::string> FindFlaw(const Case& c) {
  Rules rules;
  for (const auto check :
       {CheckInputs, CheckArguments, CheckTypes, CheckSteps, CheckQuantization, CheckSizes,
        CheckGradients, CheckTensors, CheckOperands, CheckViews, CheckInvalid}) {
    check(c, rules);
    if (rules.flaw()) break;
  }
  return rules.flaw();
}

}  // namespace convfuzz

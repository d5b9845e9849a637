#include "harness/case/validate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "harness/case/geometry.h"

namespace convfuzz {
namespace {

// Keeps the first broken rule. Later rules of one group still run, so they must not rely on it.
class Rules {
 public:
  template <typename... Args>
  bool Require(bool holds, fmt::format_string<const Args&...> message, const Args&... args) {
    if (!holds && !flaw_) flaw_ = fmt::vformat(message, fmt::make_format_args(args...));
    return holds;
  }
  void Range(std::string_view key, int64_t value, int64_t min, int64_t max = kMaxDimension) {
    Require(value >= min && value <= max, "{} has the value {}, outside {} to {}", key, value, min,
            max);
  }
  const std::optional<std::string>& flaw() const { return flaw_; }

 private:
  std::optional<std::string> flaw_;
};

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
    for (size_t i = 0; i < shape.size(); ++i) rules.Range("inputs", shape[i], i == 0 ? 0 : 1);
  }
}

void CheckPerAxis(std::string_view key, const PerAxis& argument, int64_t min, size_t rank,
                  Rules& rules) {
  const size_t count = argument.values.size();
  rules.Require(count == 1 || (argument.is_list && count == rank),
                "{} has {} values, but the inputs have {} spatial axes", key, count, rank);
  for (const int64_t value : argument.values) rules.Range(key, value, min);
}

void CheckPairs(std::string_view key, const std::vector<PadPair>& pairs, size_t rank,
                Rules& rules) {
  rules.Require(pairs.size() == rank, "{} has {} pairs, but the inputs have {} spatial axes", key,
                pairs.size(), rank);
  for (const PadPair& pair : pairs) {
    for (const int64_t amount : pair) rules.Range(key, amount, 0);
  }
}

void CheckArguments(const Case& c, Rules& rules) {
  rules.Range("out_channels", c.out_channels, 1);
  rules.Range("groups", c.groups, 1);
  CheckPerAxis("kernel", c.kernel, 1, c.rank(), rules);
  CheckPerAxis("stride", c.stride, 1, c.rank(), rules);
  CheckPerAxis("dilation", c.dilation, 1, c.rank(), rules);
  CheckPerAxis("padding", c.padding.symmetric, 0, c.rank(), rules);
  if (c.padding.kind == PaddingKind::kPairs) {
    CheckPairs("padding", c.padding.pairs, c.rank(), rules);
  }
  rules.Require(c.output_padding.size() == 1 || c.output_padding.size() == c.inputs.size(),
                "output_padding.per_input has {} entries for {} inputs", c.output_padding.size(),
                c.inputs.size());
  for (const PerAxis& amount : c.output_padding) {
    CheckPerAxis("output_padding", amount, 0, c.rank(), rules);
  }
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
  for (const PadStep& pad : c.before) CheckPairs("before.padding", pad.padding, c.rank(), rules);
  int64_t channels = c.out_channels;
  for (const Step& step : c.then) {
    rules.Require(std::isfinite(step.min) && std::isfinite(step.max) && step.min < step.max,
                  "then has a clamp from {} to {}; min must be below max", step.min, step.max);
    if (step.kind != StepKind::kConv) continue;
    rules.Range("then.out_channels", step.out_channels, 1);
    rules.Range("then.kernel", step.kernel, 1);
    rules.Range("then.stride", step.stride, 1);
    rules.Range("then.padding", step.padding, 0);
    rules.Require(
        step.groups >= 1 && channels % step.groups == 0 && step.out_channels % step.groups == 0,
        "then.groups is {}, which does not divide both {} and {} channels", step.groups, channels,
        step.out_channels);
    rules.Require(c.OutputType() == c.dtype,
                  "then has a conv, which needs the output type to be the input's, not {} after {}",
                  Name(c.OutputType()), Name(c.dtype));
    channels = step.out_channels;
  }
}

void CheckGroupsAndPadding(const Case& c, Rules& rules) {
  rules.Require(c.in_channels() % c.groups == 0,
                "groups is {}, which does not divide {} input channels", c.groups, c.in_channels());
  rules.Require(c.out_channels % c.groups == 0,
                "groups is {}, which does not divide {} output channels", c.groups, c.out_channels);
  for (size_t axis = 0; axis < c.rank(); ++axis) {
    const int64_t stride = c.stride[axis];
    const int64_t span = c.dilation[axis] * (c.kernel[axis] - 1) + 1;
    rules.Require(
        c.padding.kind != PaddingKind::kSame || (stride == 1 && !c.transposed()),
        R"(padding is "same", which has no strided or transposed form; use "same_upper")");
    rules.Require(!c.transposed() || !c.padding.IsAutomatic() || span >= stride,
                  "padding is \"{}\", which is undefined for a transposed kernel of span {} at "
                  "stride {}; give the amounts",
                  Name(c.padding.kind), span, stride);
    for (const PerAxis& amount : c.output_padding) {
      if (amount[axis] == 0) continue;
      rules.Require(c.transposed(), R"(output_padding needs "op": "conv_transpose")");
      rules.Require(!c.padding.IsAutomatic(),
                    "output_padding is undefined with padding \"{}\"; give the amounts",
                    Name(c.padding.kind));
      rules.Require(amount[axis] < std::max(stride, c.dilation[axis]),
                    "output_padding is {}; it must be below the stride or the dilation",
                    amount[axis]);
    }
    for (const Dims& shape : c.inputs) {
      int64_t size = shape[2 + axis];
      for (const PadStep& pad : c.before) {
        const auto [begin, end] = pad.padding[axis];
        const int64_t widest = std::max(begin, end);
        rules.Require((pad.mode != PadMode::kReflect || widest < size) &&
                          (pad.mode != PadMode::kCircular || widest <= size),
                      "before has {} padding of {}, too wide for an axis of size {}",
                      Name(pad.mode), widest, size);
        size += begin + end;
      }
    }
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
    rules.Require(value >= Facts(type).min && value <= Facts(type).max &&
                      (!IsCoded(type) || value == std::trunc(value)),
                  "tensors.{} has the value {}, which is not a {}", key, value, Name(type));
  }
}

void CheckSizes(const Case& c, Rules& rules) {
  const std::vector<Graph> graphs = Resolve(c);
  const Layout layout = c.layout.value_or(Layout{});
  // An empty batch or output does not excuse a size that a backend would overflow on.
  const auto add = [](int64_t& total, Dims shape, int64_t channel_gap, int64_t row_gap) {
    shape[1] += channel_gap;
    shape.back() += row_gap;
    for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
    total += std::min(Elements(shape), kMaxElements + 1);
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
  rules.Require(inputs <= kMaxElements, "inputs hold more than {} elements", kMaxElements);
  rules.Require(weights <= kMaxElements, "kernel and out_channels give more than {} weights",
                kMaxElements);
  rules.Require(outputs <= kMaxElements,
                "inputs, out_channels, stride and padding give more than {} outputs", kMaxElements);
  rules.Require(Products(graphs) <= kMaxProducts,
                "inputs, kernel and out_channels need more than {} multiplications", kMaxProducts);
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
  if (given.inputs.empty() || !rules.Require(given.inputs.size() == c.inputs.size(),
                                             "tensors.inputs has {} lists for {} inputs",
                                             given.inputs.size(), c.inputs.size())) {
    return;
  }
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    CheckValues("inputs", given.inputs[i], Elements(c.inputs[i]), c.dtype, rules);
  }
}

}  // namespace

std::optional<std::string> FindFlaw(const Case& c) {
  Rules rules;
  for (const auto check : {CheckInputs, CheckArguments, CheckTypes, CheckSteps,
                           CheckGroupsAndPadding, CheckQuantization, CheckSizes, CheckTensors}) {
    check(c, rules);
    if (rules.flaw()) break;
  }
  return rules.flaw();
}

}  // namespace convfuzz

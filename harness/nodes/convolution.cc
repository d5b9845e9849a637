#include "harness/nodes/convolution.h"

#include <algorithm>

#include "harness/nodes/rules.h"

namespace convfuzz::node {
namespace {

PadPair ResolvePadding(const Padding& padding, const Axis& axis, size_t index, bool transposed) {
  if (padding.kind == PaddingKind::kSymmetric) {
    return {padding.symmetric[index], padding.symmetric[index]};
  }
  if (padding.kind == PaddingKind::kPairs) return padding.pairs[index];
  if (padding.kind == PaddingKind::kValid) return {0, 0};
  const int64_t outputs = (axis.input + axis.stride - 1) / axis.stride;
  const int64_t total =
      std::max<int64_t>(0, transposed ? axis.span() - axis.stride
                                      : (outputs - 1) * axis.stride + axis.span() - axis.input);
  if (padding.kind == PaddingKind::kSameLower) return {total - total / 2, total / 2};
  return {total / 2, total - total / 2};
}

void CheckPerAxis(std::string_view key, const PerAxis& argument, int64_t min, size_t rank,
                  Rules& rules) {
  const size_t count = argument.values.size();
  rules.Require(count == 1 || (argument.is_list && count == rank),
                "{} has {} values, but the inputs have {} spatial axes", key, count, rank);
  for (const int64_t value : argument.values) rules.Range(key, value, min);
}

}  // namespace

Geometry Convolution::GeometryOn(const Dims& shape, size_t input) const {
  Geometry conv{transposed(), shape[0], shape[1], out_channels, groups};
  conv.axes.reserve(shape.size() - 2);
  for (size_t i = 0; i + 2 < shape.size(); ++i) {
    Axis& axis = conv.axes.emplace_back(shape[2 + i], kernel[i], stride[i], dilation[i]);
    const auto [begin, end] = ResolvePadding(padding, axis, i, transposed());
    axis.pad_begin = begin;
    axis.pad_end = end;
    axis.output_padding = OutputPadding(input)[i];
    axis.Resolve(transposed());
  }
  return conv;
}

void Convolution::Check(Rules& rules, const std::vector<Dims>& inputs) const {
  const size_t rank = inputs[0].size() - 2;
  rules.Range("out_channels", out_channels, 1);
  rules.Range("groups", groups, 1);
  CheckPerAxis("kernel", kernel, 1, rank, rules);
  CheckPerAxis("stride", stride, 1, rank, rules);
  CheckPerAxis("dilation", dilation, 1, rank, rules);
  CheckPerAxis("padding", padding.symmetric, -kMaxDimension, rank, rules);
  if (padding.kind == PaddingKind::kPairs) {
    rules.Pairs("padding", padding.pairs, rank, -kMaxDimension);
  }
  rules.Require(output_padding.size() == 1 || output_padding.size() == inputs.size(),
                "output_padding.per_input has {} entries for {} inputs", output_padding.size(),
                inputs.size());
  for (const PerAxis& amount : output_padding) {
    CheckPerAxis("output_padding", amount, 0, rank, rules);
  }
  if (rules.flaw()) return;
  rules.Require(inputs[0][1] % groups == 0, "groups is {}, which does not divide {} input channels",
                groups, inputs[0][1]);
  rules.Require(out_channels % groups == 0,
                "groups is {}, which does not divide {} output channels", groups, out_channels);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t step = stride[axis];
    const int64_t span = dilation[axis] * (kernel[axis] - 1) + 1;
    rules.Require(
        padding.kind != PaddingKind::kSame || (step == 1 && !transposed()),
        R"(padding is "same", which has no strided or transposed form; use "same_upper")");
    rules.Require(!transposed() || !padding.IsAutomatic() || span >= step,
                  "padding is \"{}\", which is undefined for a transposed kernel of span {} at "
                  "stride {}; give the amounts",
                  Name(padding.kind), span, step);
    for (const PerAxis& amount : output_padding) {
      if (amount[axis] == 0) continue;
      rules.Require(transposed(), R"(output_padding needs "op": "conv_transpose")");
      rules.Require(!padding.IsAutomatic(),
                    "output_padding is undefined with padding \"{}\"; give the amounts",
                    Name(padding.kind));
      rules.Require(amount[axis] < std::max(step, dilation[axis]),
                    "output_padding is {}; it must be below the stride or the dilation",
                    amount[axis]);
    }
  }
}

}  // namespace convfuzz::node

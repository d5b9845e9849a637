#include "harness/case/geometry.h"

#include <algorithm>
#include <limits>

namespace convfuzz {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kHuge : product;
}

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

int64_t OutputSize(const Axis& axis, bool transposed) {
  const int64_t padding = axis.pad_begin + axis.pad_end;
  if (transposed) {
    return std::max<int64_t>(
        0, (axis.input - 1) * axis.stride + axis.span() + axis.output_padding - padding);
  }
  const int64_t room = axis.input + padding - axis.span();
  return room < 0 ? 0 : room / axis.stride + 1;
}

Geometry LaterConv(const Geometry& earlier, const Step& step) {
  Geometry conv{false, earlier.batch, earlier.out_channels, step.out_channels, step.groups};
  for (const Axis& from : earlier.axes) {
    Axis axis{from.output, step.kernel, step.stride, 1, step.padding, step.padding};
    axis.output = from.output == 0 ? 0 : OutputSize(axis, false);
    conv.axes.push_back(axis);
  }
  return conv;
}

Dims Shape(int64_t first, int64_t second, const std::vector<Axis>& axes, int64_t Axis::* field) {
  Dims shape;
  shape.reserve(2 + axes.size());
  shape.push_back(first);
  shape.push_back(second);
  for (const Axis& axis : axes) shape.push_back(axis.*field);
  return shape;
}

int64_t Volume(const std::vector<Axis>& axes, int64_t Axis::* field) {
  int64_t volume = 1;
  for (const Axis& axis : axes) volume = Times(volume, axis.*field);
  return volume;
}

}  // namespace

int64_t Elements(const Dims& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) count = Times(count, dim);
  return count;
}

Dims Geometry::Each(int64_t Axis::* field) const {
  Dims values;
  values.reserve(axes.size());
  for (const Axis& axis : axes) values.push_back(axis.*field);
  return values;
}

Dims Geometry::InputShape() const { return Shape(batch, in_channels, axes, &Axis::input); }

Dims Geometry::OutputShape() const { return Shape(batch, out_channels, axes, &Axis::output); }

Dims Geometry::WeightShape() const {
  return transposed ? Shape(in_channels, group_out(), axes, &Axis::kernel)
                    : Shape(out_channels, group_in(), axes, &Axis::kernel);
}

int64_t Geometry::ChannelOfWeight(int64_t index) const {
  const int64_t filter = index / Volume(axes, &Axis::kernel);
  if (!transposed) return filter / group_in();
  return filter / group_out() / group_in() * group_out() + filter % group_out();
}

int64_t Geometry::Taps() const { return Times(group_in(), Volume(axes, &Axis::kernel)); }

bool Geometry::IsPossible() const {
  return std::ranges::all_of(axes, [](const Axis& axis) { return axis.output > 0; });
}

Dims Graph::ShapeBefore(const std::vector<Step>& then, size_t step) const {
  const auto convs = std::count_if(then.begin(), then.begin() + step,
                                   [](const Step& s) { return s.kind == StepKind::kConv; });
  return (convs == 0 ? conv : later_convs[convs - 1]).OutputShape();
}

Graph Resolve(const Case& c, size_t input) {
  const Dims& shape = c.inputs[input];
  Graph graph{shape, {c.transposed(), shape[0], shape[1], c.out_channels, c.groups}};
  graph.conv.axes.reserve(c.rank());
  for (size_t i = 0; i < c.rank(); ++i) {
    Axis axis{shape[2 + i], c.kernel[i], c.stride[i], c.dilation[i]};
    for (const PadStep& pad : c.before) axis.input += pad.padding[i][0] + pad.padding[i][1];
    const auto [begin, end] = ResolvePadding(c.padding, axis, i, c.transposed());
    axis.pad_begin = begin;
    axis.pad_end = end;
    axis.output_padding = c.OutputPadding(input)[i];
    axis.output = OutputSize(axis, c.transposed());
    graph.conv.axes.push_back(axis);
  }
  for (const Step& step : c.then) {
    if (step.kind != StepKind::kConv) continue;
    graph.later_convs.push_back(
        LaterConv(graph.later_convs.empty() ? graph.conv : graph.later_convs.back(), step));
  }
  return graph;
}

std::vector<Graph> Resolve(const Case& c) {
  std::vector<Graph> graphs;
  graphs.reserve(c.inputs.size());
  for (size_t i = 0; i < c.inputs.size(); ++i) graphs.push_back(Resolve(c, i));
  return graphs;
}

bool IsPossible(const std::vector<Graph>& graphs) {
  return std::ranges::all_of(graphs, [](const Graph& graph) { return graph.conv.IsPossible(); });
}

namespace {

int64_t CountTaps(const std::vector<Graph>& graphs, bool at_every_output) {
  int64_t total = 0;
  const auto add = [&](const Geometry& conv) {
    const int64_t positions =
        std::max(conv.transposed ? Volume(conv.axes, &Axis::input) : 0,
                 !conv.transposed || at_every_output ? Volume(conv.axes, &Axis::output) : 0);
    const int64_t products =
        Times(Times(conv.batch, positions), Times(conv.out_channels, conv.Taps()));
    total = products > kHuge - total ? kHuge : total + products;
  };
  for (const Graph& graph : graphs) {
    add(graph.conv);
    for (const Geometry& conv : graph.later_convs) add(conv);
  }
  return total;
}

}  // namespace

int64_t Products(const std::vector<Graph>& graphs) { return CountTaps(graphs, false); }

int64_t LoopTurns(const std::vector<Graph>& graphs) { return CountTaps(graphs, true); }

}  // namespace convfuzz

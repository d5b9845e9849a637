#include "backends/xnnpack/convolution.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/validate.h"

namespace convfuzz::xnnpack {

Answer<void> CheckExpressible(const Problem& problem, Order order) {
  const Case& c = problem.spelled;
  if (c.rank() > 2) return Refuse(Status::kInexpressible, "XNNPACK has no 3-D convolution");
  if (c.layout && c.layout->order != order) {
    return Refuse(Status::kInexpressible, fmt::format("this API takes only {}", Name(order)));
  }
  if (c.layout && c.layout->input_row_gap > 0) {
    return Refuse(Status::kInexpressible, "XNNPACK takes no row stride");
  }
  if (c.weight_layout && (c.transposed() || c.weight_layout != Order::kChannelsLast)) {
    return Refuse(Status::kInexpressible, "XNNPACK takes weights only in its own layout");
  }
  if (ResolveZeroPoints(c).per_channel &&
      (problem.weight.type != DType::kQint8 || problem.weight.quantization.zero_point != 0)) {
    return Refuse(Status::kInexpressible, "per-channel weights are signed, with no zero point");
  }
  return {};
}

Answer<void> CheckInvalidArgument(const Problem& problem, bool knows_shapes) {
  const Case& c = problem.spelled;
  const Invalid& invalid = c.invalid;
  const Invalid placed{.kernel = invalid.kernel,
                       .stride = invalid.stride,
                       .dilation = invalid.dilation,
                       .groups = invalid.groups};
  if (invalid != placed || invalid.HasWrongLength(c.rank()))
    return Refuse(Status::kInexpressible, "only the window and the groups can be invalid here");
  const Dims numbers = invalid.Numbers();
  if (std::ranges::any_of(numbers, [](int64_t n) { return n < 0 || n > kMaxDimension; }))
    return Refuse(Status::kInexpressible, "these arguments are unsigned, and size its buffers");
  if (!IsMeaningless(c) && !(knows_shapes && invalid.kernel))
    return Refuse(Status::kInexpressible, "these arguments have a meaning, on other buffers");
  if (invalid.groups.value_or(0) > 0 && !knows_shapes)
    return Refuse(Status::kInexpressible, "an operator takes its channels by the group");
  if (invalid.groups && knows_shapes && IsDepthwise(c, problem.graphs[0].conv))
    return Refuse(Status::kInexpressible, "the depthwise node has no groups");
  return {};
}

Geometry Stated(const Case& c, Geometry conv) {
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    Axis& axis = conv.axes[i];
    if (c.invalid.kernel) axis.kernel = (*c.invalid.kernel)[i];
    if (c.invalid.stride) axis.stride = (*c.invalid.stride)[i];
    if (c.invalid.dilation) axis.dilation = (*c.invalid.dilation)[i];
  }
  return conv;
}

Answer<void> CheckPaddingIsFixed(const Problem& problem) {
  const auto padding = [](const Axis& axis) { return PadPair{axis.pad_begin, axis.pad_end}; };
  for (const Graph& graph : problem.graphs) {
    if (!std::ranges::equal(graph.conv.axes, problem.graphs[0].conv.axes, {}, padding, padding)) {
      return Refuse(Status::kInexpressible, "the padding changes, and no flag spells it");
    }
  }
  return {};
}

bool SpellsSame(const Case& c) {
  return !c.transposed() &&
         (c.padding.kind == PaddingKind::kSame || c.padding.kind == PaddingKind::kSameUpper);
}

bool IsDepthwise(const Case& c, const Geometry& conv) {
  return !conv.transposed && conv.groups > 1 && conv.group_in() == 1 && !c.weight_layout;
}

bool IsWorthThreads(const Problem& problem) { return Products(problem.graphs) >= 100'000; }

Axis Height(const Geometry& conv) { return conv.axes.size() == 2 ? conv.axes[0] : Axis{}; }

void AppendPadding(Arguments& arguments, const Geometry& conv, bool same) {
  const Axis height = same ? Axis{} : Height(conv);
  const Axis width = same ? Axis{} : Width(conv);
  arguments.push_back({height.pad_begin, "padding top, right, bottom, left"});
  for (const int64_t amount : {width.pad_end, height.pad_end, width.pad_begin}) {
    arguments.push_back({amount});
  }
}

void AppendPair(Arguments& arguments, const Geometry& conv, int64_t Axis::* field,
                const char* label) {
  arguments.push_back({Height(conv).*field, label});
  arguments.push_back({Width(conv).*field});
}

void AppendWindow(Arguments& arguments, const Geometry& conv) {
  AppendPair(arguments, conv, &Axis::kernel, "kernel");
  AppendPair(arguments, conv, &Axis::stride, "stride");
  AppendPair(arguments, conv, &Axis::dilation, "dilation");
}

void AppendGroups(Arguments& arguments, const Geometry& conv, std::optional<int64_t> groups) {
  arguments.push_back({groups.value_or(conv.groups), "groups"});
  arguments.push_back({conv.group_in(), "group_input_channels"});
  arguments.push_back({conv.group_out(), "group_output_channels"});
}

Buffer KernelBuffer(Calls& calls, const Tensor& weight, const Geometry& conv, bool depthwise) {
  const int64_t height = Height(conv).kernel;
  const int64_t width = Width(conv).kernel;
  const int64_t in = conv.group_in();
  const int64_t out = conv.group_out();
  const int64_t filter = height * width * in;
  Tensor view{weight.type, {}, weight.bytes};
  if (depthwise) {
    view.shape = {conv.out_channels, height, width};
    return calls.Input("kernel", view, {1, width * conv.out_channels, conv.out_channels});
  }
  if (conv.transposed) {
    view.shape = {conv.groups, in, out, height, width};
    return calls.Input("kernel", view, {out * filter, 1, filter, width * in, in});
  }
  view.shape = {conv.out_channels, in, height, width};
  return calls.Input("kernel", view, {filter, 1, width * in, in});
}

Buffer ScaleBuffer(Calls& calls, const char* role, const Quantization& quantization) {
  const std::vector<double> scales(quantization.scales.begin(), quantization.scales.end());
  return calls.Input(role, Tensor::From(DType::kF32, {std::ssize(scales)}, scales), {1});
}

Dims OutputRoom(const Geometry& conv) {
  Dims shape = conv.OutputShape();
  std::replace(shape.begin() + 2, shape.end(), 0, 1);
  return shape;
}

Tensor Converted(const Tensor& tensor, DType type) {
  return Tensor::From(type, tensor.shape, tensor.Values());
}

std::string_view TypeSuffix(const Case& c) {
  if (c.dtype == DType::kQint8) return ResolveZeroPoints(c).per_channel ? "qc8" : "qs8";
  return c.dtype == DType::kQuint8 ? "qu8" : Name(c.dtype);
}

}  // namespace convfuzz::xnnpack

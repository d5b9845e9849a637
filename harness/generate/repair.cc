#include "harness/generate/repair.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/case/validate.h"

namespace convfuzz {
namespace {

void FitRank(PerAxis& argument, size_t rank) {
  if (argument.values.size() > 1) argument.values.resize(rank, argument.values.back());
}

void RepairRanks(Case& c) {
  const size_t rank = c.rank();
  for (PerAxis* argument : {&c.kernel, &c.stride, &c.dilation, &c.padding.symmetric}) {
    FitRank(*argument, rank);
  }
  if (c.padding.kind == PaddingKind::kPairs) c.padding.pairs.resize(rank);
  for (node::Pad& pad : c.before) pad.padding.resize(rank);
  if (c.output_padding.size() > 1) c.output_padding.resize(c.inputs.size(), c.output_padding[0]);
  for (PerAxis& amount : c.output_padding) FitRank(amount, rank);
}

void RepairPadding(Case& c) {
  for (size_t axis = 0; axis < c.rank(); ++axis) {
    const int64_t stride = c.stride[axis];
    if (c.padding.kind == PaddingKind::kSame && (stride > 1 || c.transposed())) {
      c.padding.kind = PaddingKind::kSameUpper;
    }
    if (c.transposed() && c.padding.IsAutomatic() &&
        c.dilation[axis] * (c.kernel[axis] - 1) + 1 < stride) {
      c.padding = {};
    }
    for (PerAxis& amount : c.output_padding) {
      int64_t& value = amount.values[amount.values.size() == 1 ? 0 : axis];
      value = std::min(value, std::max(stride, c.dilation[axis]) - 1);
    }
    int64_t size = c.inputs[0][2 + axis];
    for (const Dims& shape : c.inputs) size = std::min(size, shape[2 + axis]);
    for (node::Pad& pad : c.before) {
      for (int64_t& amount : pad.padding[axis]) amount = std::min(amount, pad.Widest(size));
    }
  }
  if (!c.transposed() || c.padding.IsAutomatic()) c.output_padding = {PerAxis::Scalar(0)};
}

void RepairTypes(Case& c) {
  if (IsQuantized(c.dtype) && !IsCoded(c.WeightType())) c.weight_dtype.reset();
  if (!IsCoded(c.dtype) && IsCoded(c.OutputType())) c.output_dtype.reset();
  QuantizationSpec& q = c.quantization;
  const auto fit = [](DType type, std::optional<int32_t>& zero_point) {
    if (!IsCoded(type)) zero_point.reset();
    if (zero_point) zero_point = std::clamp<double>(*zero_point, Facts(type).min, Facts(type).max);
  };
  fit(c.dtype, q.input_zero_point);
  fit(c.WeightType(), q.weight_zero_point);
  fit(c.OutputType(), q.output_zero_point);
  if (!IsCoded(c.dtype)) q.input_scale.reset();
  if (!IsCoded(c.dtype) || !c.bias) q.bias_scale.reset();
  if (!IsCoded(c.OutputType())) q.output_scale.reset();
  if (!q.weight_scale.empty()) {
    q.weight_scale.resize(ResolveZeroPoints(c).per_channel ? c.out_channels : 1, q.weight_scale[0]);
  }
  if (!IsCoded(c.WeightType())) q = {};
  if (!IsCoded(c.WeightType()) || c.data.mode == DataMode::kExact) c.data.full_range = false;
}

void RepairSteps(Case& c) {
  if (c.OutputType() != c.dtype) std::erase_if(c.then, std::mem_fn(&Step::Convolves));
  c.data.reach_bounds &= std::ranges::any_of(c.then, [](auto& s) { return s.Focus().has_value(); });
  int64_t channels = c.out_channels;
  for (Step& step : c.then) step.Visit([&](auto& node) { node.Repair(channels); });
}

void RepairGradientsAndViews(Case& c) {
  if (IsQuantized(c.dtype)) c.data.special.clear();
  if (!CanDifferentiate(c)) c.gradients.clear();
  if (!c.bias) std::erase(c.gradients, Gradient::kBias);
  if (!c.bias) c.invalid.bias_shape.reset();
  if (!c.transposed()) c.invalid.output_padding.reset();
  if (c.gradients.empty()) {
    c.output_gradient_view.reset();
    c.tensors.output_gradients.clear();
  }
  const int64_t dims = std::ssize(c.inputs[0]);
  for (std::optional<View>* view : {&c.input_view, &c.weight_view, &c.output_gradient_view}) {
    if (!*view) continue;
    Dims& order = (*view)->order;
    std::erase_if(order, [&](int64_t dim) { return dim >= dims; });
    while (!order.empty() && std::ssize(order) < dims) order.push_back(std::ssize(order));
    if (std::ranges::is_sorted(order)) order.clear();
    if (*view == View{}) view->reset();
  }
}

}  // namespace

void Repair(Case& c) {
  RepairRanks(c);
  RepairPadding(c);
  RepairTypes(c);
  RepairSteps(c);
  RepairGradientsAndViews(c);
}

void MakePossible(Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Graph graph = Resolve(c, i);
    for (size_t a = 0; a < c.rank(); ++a) {
      const Axis& axis = graph.conv.axes[a];
      if (axis.output > 0) continue;
      const int64_t padding = axis.pad_begin + axis.pad_end;
      const int64_t cropped = padding + 1 - axis.span() - axis.output_padding;
      const int64_t needed =
          c.transposed() ? (cropped + axis.stride - 1) / axis.stride + 1 : axis.span() - padding;
      c.inputs[i][2 + a] += needed - axis.input;
    }
  }
}

void SetChannels(Case& c, int64_t groups, int64_t group_in, int64_t group_out) {
  c.groups = groups;
  c.out_channels = groups * group_out;
  for (Dims& shape : c.inputs) shape[1] = groups * group_in;
}

void SetType(Case& c, DType type) {
  c.dtype = type;
  c.weight_dtype.reset();
  c.output_dtype.reset();
  c.quantization = {};
  if (!IsQuantized(type)) return;
  c.quantization.per_channel = false;
  if (IsCoded(type)) c.quantization.input_zero_point = c.quantization.output_zero_point = 0;
}

}  // namespace convfuzz

#include "backends/onednn/operation.h"

#include <algorithm>

#include "harness/nodes/rules.h"

namespace convfuzz::onednn {
namespace {

std::optional<std::string> FindUnplaceable(const Problem& problem) {
  const Case& c = problem.spelled;
  const Invalid& invalid = c.invalid;
  if (invalid.out_channels || invalid.kernel || invalid.groups) {
    return "the channels, the kernel and the groups are only the shape of the weights";
  }
  if (invalid.output_padding) return "output padding is only less padding on the right";
  for (const auto* list : {&invalid.stride, &invalid.dilation, &invalid.padding}) {
    if (*list && (*list)->values.size() > c.rank()) return "a list has no length in the C API";
  }
  for (const auto* shape : {&invalid.input_shape, &invalid.weight_shape, &invalid.bias_shape}) {
    if (*shape && (*shape)->empty()) return "a descriptor of no dimensions stands for no tensor";
  }
  const Dims& weights = problem.weight.shape;
  const size_t input_dims = problem.inputs[0].shape.size();
  if (weights.size() + (c.groups > 1 ? 1 : 0) == input_dims + 1 && weights.size() != input_dims) {
    return "weights with one more dimension than the input have groups";
  }
  if (c.groups > 1 && weights[0] % c.groups != 0) return "such weights cannot be split into groups";
  if (CountSteps<node::ResidualAdd>(c.then) + CountSteps<node::LaterConv>(c.then) > 0) {
    return "an invalid argument leaves no shape for a residual or a later convolution";
  }
  return std::nullopt;
}

void Replace(Dims& values, const std::optional<PerAxis>& invalid) {
  if (!invalid) return;
  values = invalid->values.size() == 1 ? Dims(values.size(), (*invalid)[0]) : invalid->values;
}

// The caller gives oneDNN the output's size. Where the arguments give none that it could allocate,
// it keeps the valid case's, and oneDNN has to see that they disagree.
void Resize(Operation& op, const Geometry& conv) {
  using Wide = __int128;
  for (const Dims* list : {&op.strides, &op.dilates, &op.padding_left}) {
    if (list->size() != conv.axes.size()) return;
  }
  Dims shape = op.conv_shape;
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    if (op.strides[i] < 1 || op.dilates[i] < 0) return;
    const Axis& axis = conv.axes[i];
    const Wide span = (Wide{op.dilates[i]} + 1) * (axis.kernel - 1) + 1;
    const Wide padding = Wide{op.padding_left[i]} + op.padding_right[i];
    const Wide room = axis.input + padding - span;
    const Wide size = conv.transposed ? Wide{axis.input - 1} * op.strides[i] + span - padding
                      : room < 0      ? 0
                                      : room / op.strides[i] + 1;
    shape[2 + i] = static_cast<int64_t>(std::clamp<Wide>(size, 0, INT64_MAX));
  }
  if (std::max(Elements(shape), std::ranges::max(shape)) <= kMaxDimension) op.conv_shape = shape;
}

int64_t SaturatingDifference(int64_t value, int64_t amount) {
  return std::max(value, INT64_MIN + amount) - amount;
}

}  // namespace

Answer<Operation> OperationOf(const Problem& problem, size_t input) {
  const Case& c = problem.spelled;
  if (const auto reason = c.IsInvalid() ? FindUnplaceable(problem) : std::nullopt) {
    return Refuse(Status::kInexpressible, *reason);
  }
  const Geometry& conv = problem.graphs[input].conv;
  Operation op{conv.Each(&Axis::stride), conv.Each(&Axis::dilation), conv.Each(&Axis::pad_begin),
               conv.Each(&Axis::pad_end), conv.OutputShape()};
  Replace(op.strides, c.invalid.stride);
  Replace(op.dilates, c.invalid.dilation);
  Replace(op.padding_left, c.invalid.padding);
  Replace(op.padding_right, c.invalid.padding);
  for (int64_t& dilate : op.dilates) dilate = SaturatingDifference(dilate, 1);
  for (size_t i = 0; i < op.padding_right.size(); ++i) {
    op.padding_right[i] = SaturatingDifference(op.padding_right[i], conv.axes[i].output_padding);
  }
  if (c.IsInvalid()) Resize(op, conv);
  return op;
}

}  // namespace convfuzz::onednn

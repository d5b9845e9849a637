#include "harness/case/invalid.h"

#include <algorithm>
#include <utility>

#include "harness/case/graph.h"
#include "harness/case/validate.h"

namespace convfuzz {
namespace {

bool HasBelow(const std::optional<PerAxis>& argument, int64_t least) {
  return argument &&
         std::ranges::any_of(argument->values, [&](int64_t value) { return value < least; });
}

// Some APIs take an input without its batch, and a bias that broadcasts.
bool ShapesDisagree(const Case& c, const Invalid& invalid) {
  const Dims input = invalid.input_shape.value_or(c.inputs[0]);
  const Dims weight = invalid.weight_shape.value_or(Resolve(c, 0).conv.WeightShape());
  const size_t dims = c.rank() + 2;
  if (weight.size() != dims || (input.size() != dims && input.size() + 1 != dims)) return true;
  if (std::ranges::count(weight.begin() + 2, weight.end(), 0) > 0) return true;
  const int64_t groups = invalid.groups.value_or(c.groups);
  const int64_t channels = input[input.size() + 1 - dims];
  const int64_t out = c.transposed() ? Times(weight[1], groups) : weight[0];
  if (weight[0] % groups != 0 ||
      channels != (c.transposed() ? weight[0] : Times(weight[1], groups)))
    return true;
  const int64_t biases = Elements(invalid.bias_shape.value_or(Dims{c.out_channels}));
  return c.bias && biases != out && biases > 1;
}

}  // namespace

Dims Invalid::Numbers() const {
  Dims numbers;
  for (const auto* number : {&out_channels, &groups}) {
    if (*number) numbers.push_back(**number);
  }
  for (const auto* list : {&kernel, &stride, &dilation, &padding, &output_padding}) {
    if (*list) numbers.insert(numbers.end(), (*list)->values.begin(), (*list)->values.end());
  }
  return numbers;
}

bool Invalid::HasWrongLength(size_t rank) const {
  return std::ranges::any_of(
      std::array{&kernel, &stride, &dilation, &padding, &output_padding}, [&](const auto* list) {
        return *list && (*list)->values.size() != 1 && (*list)->values.size() != rank;
      });
}

bool IsMeaningless(const Case& c) {
  const Invalid& invalid = c.invalid;
  if (invalid == Invalid{}) return false;
  if (invalid.HasWrongLength(c.rank()) || invalid.groups.value_or(1) < 1 ||
      invalid.out_channels.value_or(1) < 0 || HasBelow(invalid.kernel, 1) ||
      HasBelow(invalid.stride, 1) || HasBelow(invalid.dilation, 1) ||
      HasBelow(invalid.output_padding, 0) || ShapesDisagree(c, invalid)) {
    return true;
  }
  // A kernel that is far wider than any input leaves no output.
  const bool keeps_its_reach = invalid.padding || invalid.kernel || invalid.weight_shape ||
                               c.transposed() || c.padding.IsAutomatic();
  for (size_t axis = 0; invalid.dilation && !keeps_its_reach && axis < c.rank(); ++axis) {
    if (c.kernel[axis] > 1 && (*invalid.dilation)[axis] > 4 * kMaxDimension) return true;
  }
  return false;
}

// Past the input's size, all strides give the one first window.
std::optional<Case> ValidEquivalent(const Case& c) {
  if (c.invalid != Invalid{.stride = c.invalid.stride} || !c.invalid.stride || IsMeaningless(c) ||
      c.transposed() || !c.then.empty() || !c.gradients.empty()) {
    return std::nullopt;
  }
  Case valid = c;
  valid.stride = *std::exchange(valid.invalid, {}).stride;
  for (int64_t& stride : valid.stride.values) stride = std::min(stride, kMaxDimension);
  if (!IsWellFormed(valid)) return std::nullopt;
  // An API with no such spelling gets the amounts of the case's own stride.
  const auto padding = [](const Axis& axis) { return PadPair{axis.pad_begin, axis.pad_end}; };
  for (size_t i = 0; c.padding.IsAutomatic() && i < c.inputs.size(); ++i) {
    if (!std::ranges::equal(Resolve(c, i).conv.axes, Resolve(valid, i).conv.axes, {}, padding,
                            padding))
      return std::nullopt;
  }
  return valid;
}

}  // namespace convfuzz

#include "harness/triage/minimize.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"
#include "harness/triage/given_data.h"

namespace convfuzz {
namespace {

// A feature outweighs the few elements that it may take to do without it.
constexpr double kFeature = 8;

double Size(const PerAxis& argument, size_t rank, int64_t neutral) {
  double size = !argument.is_list ? 0 : argument.values.size() < rank ? 0.2 : 0.1;
  for (size_t axis = 0; axis < rank; ++axis) size += std::abs(argument[axis] - neutral);
  return size;
}

double Size(const std::vector<PadPair>& pairs) {
  double size = 0;
  for (const auto [begin, end] : pairs) size += begin + end;
  return size;
}

double GeometryComplexity(const Case& c) {
  const size_t rank = c.rank();
  double total = kFeature * (rank + (c.transposed() ? 1 : 0) + 4 * c.inputs.size());
  for (const Dims& shape : c.inputs) {
    total += shape[0] == 0 ? kFeature : shape[0];
    for (size_t dim = 1; dim < shape.size(); ++dim) total += shape[dim];
  }
  total += c.out_channels + c.groups;
  total += 3 * (Size(c.kernel, rank, 1) + Size(c.stride, rank, 1) + 2 * Size(c.dilation, rank, 1));
  for (const PerAxis& amount : c.output_padding) total += 1 + 3 * Size(amount, rank, 0);
  // Padding costs more than the input that it stands in for, however it is spelled.
  for (const Axis& axis : Resolve(c, 0).conv.axes)
    total += 1.5 * (std::abs(axis.pad_begin) + std::abs(axis.pad_end));
  total += static_cast<int>(c.padding.kind) + 0.1 * Size(c.padding.symmetric, rank, 0);
  for (const node::Pad& pad : c.before) {
    total += 2 * kFeature + static_cast<int>(pad.mode) + 1.5 * Size(pad.padding);
  }
  for (const Step& step : c.then) {
    total +=
        1.5 * kFeature + step.node.index() + step.Visit([](auto& node) { return node.Size(); });
  }
  return total;
}

double TypeComplexity(const Case& c) {
  const QuantizationSpec& q = c.quantization;
  double total = kFeature * static_cast<int>(c.dtype);
  if (c.weight_dtype) total += kFeature + static_cast<int>(*c.weight_dtype);
  if (c.output_dtype) total += kFeature + static_cast<int>(*c.output_dtype);
  for (const auto& zero_point : {q.input_zero_point, q.output_zero_point, q.weight_zero_point}) {
    if (zero_point.value_or(0) != 0) total += *zero_point == 1 ? 1 : *zero_point == 128 ? 1.5 : 2;
  }
  for (const bool given :
       {q.per_channel.value_or(false), q.weight_zero_point.has_value(), q.input_scale.has_value(),
        !q.weight_scale.empty(), q.bias_scale.has_value(), q.output_scale.has_value()}) {
    total += given ? 1 : 0;
  }
  return total;
}

// Leaves out the pinned zero points that the seed would give anyway.
Case WithoutDefaults(const Case& pinned) {
  Case plain = pinned;
  const auto drop = [&](auto QuantizationSpec::* field) {
    Case shorter = plain;
    (shorter.quantization.*field).reset();
    Case again = shorter;
    PinZeroPoints(again);
    if (again == pinned) plain = std::move(shorter);
  };
  drop(&QuantizationSpec::per_channel);
  drop(&QuantizationSpec::input_zero_point);
  drop(&QuantizationSpec::weight_zero_point);
  drop(&QuantizationSpec::output_zero_point);
  return plain;
}

}  // namespace

double Complexity(const Case& c) {
  double total = GeometryComplexity(c) + TypeComplexity(c);
  if (c.layout) {
    total += c.layout->input_channel_gap + c.layout->input_row_gap + c.layout->output_channel_gap;
  }
  for (const Gradient gradient : c.gradients) total += kFeature + static_cast<int>(gradient);
  for (const Special special : c.data.special) total += kFeature + static_cast<int>(special);
  for (const auto* view : {&c.input_view, &c.weight_view, &c.output_gradient_view}) {
    if (*view) total += kFeature + (*view)->order.size() + std::abs((*view)->step - 1);
  }
  if (c.IsInvalid()) total += kFeature + c.invalid.Numbers().size();
  for (const int64_t number : c.invalid.Numbers()) total += number == 0 ? 0 : number == -1 ? 1 : 2;
  for (const bool set :
       {c.bias, c.layout.has_value(), c.weight_layout.has_value(), c.runtime_weights,
        c.guard != GuardSide::kAfter, c.data.mode != DataMode::kExact, c.data.full_range,
        c.data.reach_bounds, c.data.one_sign, c.data.dense,
        c.data.magnitude != DataSpec::kDefaultMagnitude, c.data.sparse_pass.has_value(),
        c.seed != 0}) {
    total += set ? 1 : 0;
  }
  return total;
}

Case Minimize(Case failing, const std::function<bool(const Case&)>& still_fails) {
  const bool possible = HasAnswer(failing);
  PinZeroPoints(failing);
  std::set<std::string> tried;
  const auto accept = [&](const Edit& edit) {
    // An edit knows only shapes.
    ExplicitTensors tensors = std::exchange(failing.tensors, {});
    std::optional<Case> candidate = Apply(edit, failing);
    failing.tensors = std::move(tensors);
    if (!candidate) return false;
    PinZeroPoints(*candidate);
    if (Complexity(*candidate) >= Complexity(failing) - 1e-6 || HasAnswer(*candidate) != possible ||
        !CostsLittleMore(*candidate, failing) || !tried.insert(FormatCase(*candidate)).second) {
      return false;
    }
    std::optional<Case> smaller = Refitted(*candidate, failing, false);
    if (!smaller) return false;
    if (!still_fails(*smaller)) {
      const std::optional<Case> other_end = Refitted(*candidate, failing, true);
      if (!other_end || other_end == smaller || !still_fails(*other_end)) return false;
      smaller = other_end;
    }
    failing = *std::move(smaller);
    if (!failing.tensors.empty()) tried.clear();  // The same shapes would now hold other values.
    return true;
  };
  for (bool shrank = true; shrank;) {
    failing = WithFewerTensors(std::move(failing), still_fails);
    shrank = false;
    for (const Edit& edit : AllEdits()) {
      while (accept(edit)) shrank = true;
    }
  }
  accept([](Case& c) { c.data.dense = false; });
  return WithoutDefaults(Disguised(std::move(failing), still_fails));
}

std::vector<bool> MinimizeSubset(size_t count,
                                 const std::function<bool(const std::vector<bool>&)>& still_fails) {
  std::vector<bool> kept(count, true);
  for (size_t run = (count + 1) / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
    for (size_t first = 0; first < count; first += run) {
      std::vector<bool> fewer = kept;
      std::fill_n(fewer.begin() + first, std::min(run, count - first), false);
      if (fewer != kept && still_fails(fewer)) kept = std::move(fewer);
    }
  }
  return kept;
}

}  // namespace convfuzz

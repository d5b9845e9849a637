#include "harness/triage/minimize.h"

#include <algorithm>
#include <cmath>
#include <deque>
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

class Shrinker {
 public:
  Shrinker(Case failing, size_t width, const WhichFail& which_fail)
      : failing_(std::move(failing)), width_(width), which_fail_(which_fail) {
    PinZeroPoints(failing_);
  }

  Case Run() && {
    const auto still_fails = [this](const Case& c) -> bool { return which_fail_({&c, 1})[0]; };
    do {
      failing_ = WithFewerTensors(std::move(failing_), still_fails);
    } while (Sweep(AllEdits()));
    Sweep(std::vector<Edit>{[](Case& c) { c.data.dense = false; }});
    return WithoutDefaults(Disguised(std::move(failing_), still_fails));
  }

 private:
  struct Move {
    const Edit* edit;
    bool has_worked = false;
  };

  // Applies each edit for as long as it helps. Returns true if any did.
  bool Sweep(std::span<const Edit> edits) {
    std::deque<Move> waiting;
    for (const Edit& edit : edits) waiting.push_back({&edit});
    bool shrank = false;
    while (!waiting.empty()) shrank |= Step(waiting);
    return shrank;
  }

  // Tries the next few edits at once. Those that have worked apart are tried one upon another.
  bool Step(std::deque<Move>& waiting) {
    const size_t width = failing_.tensors.empty() ? width_ : 1;
    std::vector<const Edit*> edits;
    std::vector<Case> candidates;
    std::optional<Case> stacked;
    for (; !waiting.empty() && candidates.size() < width; waiting.pop_front()) {
      const auto [edit, has_worked] = waiting.front();
      std::optional<Case> candidate = Untried(*edit, has_worked && stacked ? *stacked : failing_);
      if (!candidate) continue;
      if (has_worked) stacked = candidate;
      edits.push_back(edit);
      candidates.push_back(*std::move(candidate));
    }
    const std::vector<bool> failed = Try(candidates);
    Case* best = nullptr;
    for (size_t i = candidates.size(); i-- > 0;) {
      if (!failed[i]) continue;
      waiting.push_front({edits[i], true});
      if (best == nullptr || Complexity(candidates[i]) <= Complexity(*best)) best = &candidates[i];
    }
    if (best == nullptr) return false;
    failing_ = std::move(*best);
    if (!failing_.tensors.empty()) tried_.clear();  // The same shapes would now hold other values.
    return true;
  }

  // The edited case without tensors, since an edit knows only shapes, if it is worth a run.
  std::optional<Case> Untried(const Edit& edit, Case& start) {
    ExplicitTensors tensors = std::exchange(start.tensors, {});
    std::optional<Case> candidate = Apply(edit, start);
    start.tensors = std::move(tensors);
    if (!candidate) return std::nullopt;
    PinZeroPoints(*candidate);
    const bool is_worth_it =
        Complexity(*candidate) < Complexity(start) - 1e-6 && HasAnswer(*candidate) == possible_ &&
        CostsLittleMore(*candidate, start) && tried_.insert(FormatCase(*candidate)).second;
    return is_worth_it ? candidate : std::nullopt;
  }

  // A candidate gets its share of the failing case's tensors, from one end or else the other.
  std::vector<bool> Try(std::vector<Case>& candidates) {
    if (candidates.empty()) return {};
    if (failing_.tensors.empty()) return which_fail_(candidates);
    std::optional<Case> other_end;
    for (const bool from_end : {false, true}) {
      std::optional<Case> refitted = Refitted(candidates[0], failing_, from_end);
      if (!refitted || refitted == other_end) break;
      if (which_fail_({&*refitted, 1})[0]) {
        candidates[0] = *std::move(refitted);
        return {true};
      }
      other_end = std::move(refitted);
    }
    return {false};
  }

  Case failing_;
  bool possible_ = HasAnswer(failing_);
  size_t width_;
  const WhichFail& which_fail_;
  std::set<std::string> tried_;
};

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
  return Minimize(std::move(failing), 1,
                  [&](std::span<const Case> one) { return std::vector{still_fails(one[0])}; });
}

Case Minimize(Case failing, size_t width, const WhichFail& which_fail) {
  return Shrinker(std::move(failing), width, which_fail).Run();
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

#include "harness/triage/given_data.h"

#include <algorithm>
#include <cmath>

#include "harness/case/given.h"
#include "harness/case/validate.h"
#include "harness/tensor/random.h"

namespace convfuzz {
namespace {

constexpr int kDisguises = 24;
constexpr int64_t kMostDisguised = 4096;

std::vector<double> Recut(const std::vector<double>& values, Dims from, const Dims& to,
                          bool keeps_end) {
  // Spatial axes come and go at the front.
  while (from.size() < to.size()) from.insert(from.begin() + 2, 1);
  Dims shape = to;
  while (shape.size() < from.size()) shape.insert(shape.begin() + 2, 1);
  Dims places = {0};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const int64_t first = keeps_end ? std::max<int64_t>(0, from[dim] - shape[dim]) : 0;
    Dims finer;
    finer.reserve(places.size() * shape[dim]);
    for (const int64_t outer : places) {
      for (int64_t i = 0; i < shape[dim]; ++i)
        finer.push_back(outer * from[dim] + (first + i) % from[dim]);
    }
    places = std::move(finer);
  }
  std::vector<double> cut(places.size());
  std::ranges::transform(places, cut.begin(), [&](int64_t place) { return values[place]; });
  return cut;
}

// For each step of `edited`, the one of `source` that it was; past the end if it is new.
std::vector<size_t> StepsKept(const Case& edited, const Case& source) {
  std::vector<size_t> kept;
  auto next = source.then.begin();
  for (const Step& step : edited.then) {
    next = std::find_if(next, source.then.end(),
                        [&](const Step& old) { return old.node.index() == step.node.index(); });
    kept.push_back(next - source.then.begin());
    if (next != source.then.end()) ++next;
  }
  return kept;
}

// Spread up to the next power of two, on the sides of 0 that the values are on.
std::vector<double> MadeUp(std::vector<double> values, DType type, Random& random) {
  double largest = 0;
  for (const double value : values)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  const double top = largest > 0 ? std::ldexp(2, std::ilogb(largest)) : 0;
  const int64_t lowest = std::ranges::min(values) < 0 ? -256 : 0;
  const int64_t highest = std::ranges::max(values) > 0 ? 256 : 0;
  for (double& value : values) {
    if (!std::isfinite(value)) continue;
    value =
        std::clamp(top * random.Between(lowest, highest) / 256, Facts(type).min, Facts(type).max);
    if (IsCoded(type)) value = std::round(value);
  }
  return values;
}

}  // namespace

std::optional<Case> Refitted(Case edited, const Case& source, bool keeps_end) {
  if (source.tensors.empty()) return edited;
  const std::vector<Given> old = AllGiven(source);
  const std::vector<size_t> steps = StepsKept(edited, source);
  for (const Given& given : AllGiven(edited)) {
    const auto was = std::ranges::find_if(old, [&](const Given& other) {
      return other.role == given.role && other.index == given.index &&
             (given.role != Given::Role::kOperand || other.step == steps[given.step]);
    });
    if (was != old.end() && !was->In(source.tensors).empty())
      given.Set(edited, Recut(was->In(source.tensors), was->shape, given.shape, keeps_end));
  }
  edited.tensors.from_model = source.tensors.from_model && !edited.tensors.empty();
  std::vector<float>& scales = edited.quantization.weight_scale;
  const std::vector<float>& old_scales = source.quantization.weight_scale;
  if (keeps_end && scales.size() < old_scales.size())
    std::copy(old_scales.end() - std::ssize(scales), old_scales.end(), scales.begin());
  return IsWellFormed(edited) ? std::optional(std::move(edited)) : std::nullopt;
}

Case WithFewerTensors(Case failing, const std::function<bool(const Case&)>& still_fails) {
  if (failing.tensors.empty()) return failing;
  if (Case exact = WithoutModel(failing); failing.tensors.from_model && still_fails(exact))
    return exact;
  const auto try_with = [&](auto change) {
    Case fewer = failing;
    change(fewer.tensors);
    fewer.tensors.from_model &= !fewer.tensors.empty();
    if (fewer.tensors.Count() < failing.tensors.Count() && still_fails(fewer))
      failing = std::move(fewer);
  };
  try_with([](ExplicitTensors& tensors) { tensors = {}; });
  try_with([](ExplicitTensors& tensors) { tensors.weight.clear(); });
  try_with([](ExplicitTensors& tensors) { tensors.bias.clear(); });
  try_with([](ExplicitTensors& tensors) { tensors.operands.clear(); });
  try_with([](ExplicitTensors& tensors) { tensors.inputs.clear(); });
  return failing;
}

Case Disguised(Case failing, const std::function<bool(const Case&)>& still_fails) {
  if (!failing.tensors.from_model || failing.tensors.Count() > kMostDisguised) return failing;
  Random random(0);
  for (int attempt = 0; attempt < kDisguises; ++attempt) {
    Case made_up = failing;
    made_up.tensors.from_model = false;
    for (const Given& given : AllGiven(failing)) {
      const std::vector<double>& values = given.In(failing.tensors);
      if (!values.empty()) given.Set(made_up, MadeUp(values, given.type, random));
    }
    if (still_fails(made_up)) return made_up;
  }
  return failing;
}

}  // namespace convfuzz

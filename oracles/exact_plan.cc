#include "oracles/exact_plan.h"

#include <algorithm>
#include <cmath>

#include "harness/case/graph.h"

namespace convfuzz {
namespace {

// The largest level that an output, or a partial sum, can hold exactly.
int64_t Capacity(const Case& c) {
  int64_t capacity = int64_t{1} << 20;  // Leaves f32 room for a per-channel factor of 8.
  for (const DType type : {c.dtype, c.WeightType(), c.OutputType()}) {
    if (!IsCoded(type)) capacity = std::min(capacity, int64_t{1} << Facts(type).precision);
  }
  // Each input is off by up to 2/255 of the largest, and together they must stay below one level.
  if (c.dtype == DType::kQint8Dynamic) capacity = 48;
  if (IsCoded(c.OutputType())) {
    const double zero_point = ResolveZeroPoints(c).output;
    const double above = Facts(c.OutputType()).max - zero_point;
    const double below = zero_point - Facts(c.OutputType()).min;
    const bool never_negative =
        !c.then.empty() && c.then.back().Clamps() && (*c.then.back().Bounds())[0] >= 0;
    // With a zero point near the end of the range some outputs saturate, which is still judged.
    const double room = std::max(32.0, never_negative ? above : std::min(above, below));
    capacity = std::min(capacity, static_cast<int64_t>(room));
  }
  return capacity;
}

// The terms of an element of the input's gradient, and of the weight's or the bias's; 0 if not
// wanted.
std::pair<int64_t, int64_t> GradientSums(const Case& c) {
  std::pair<int64_t, int64_t> terms;
  for (size_t input = 0; input < c.inputs.size() && !c.gradients.empty(); ++input) {
    const Geometry conv = Resolve(c, input).conv;
    if (c.Wants(Gradient::kInput)) terms.first = conv.group_out() * conv.Volume(&Axis::kernel);
    if (c.Wants(Gradient::kWeight) || c.Wants(Gradient::kBias))
      terms.second = std::max(terms.second, conv.batch * conv.Volume(&Axis::output));
  }
  return terms;
}

// Half the width of the narrowest focus, or 0.
double ClampRadius(const Case& c) {
  double radius = 0;
  for (const Step& step : c.then) {
    const auto focus = step.Focus();
    if (!focus) continue;
    const double half = (static_cast<double>((*focus)[1]) - (*focus)[0]) / 2;
    radius = radius == 0 ? half : std::min(radius, half);
  }
  return radius;
}

}  // namespace

double SpreadToReachBounds(const Case& c) {
  double farthest = 0;
  for (const Step& step : c.then) {
    if (const auto focus = step.Focus(); focus && c.data.reach_bounds)
      farthest = std::max<double>({farthest, -(*focus)[0], (*focus)[1]});
  }
  // Scales are rounded down to a power of two, which may halve it.
  return 2 * farthest;
}

ExactPlan PlanExactData(const Case& c) {
  const double clamp_radius = ClampRadius(c);
  int64_t budget = Capacity(c);
  // Bounds a clamp's unit from below, so that weights stay normal in f16.
  if (clamp_radius > 0) budget = std::min<int64_t>(budget, 1024);
  node::Headroom headroom{budget, c.bias ? 1 : 0};
  for (const Step& step : c.then) step.Visit([&](const auto& node) { node.Reserve(headroom); });
  budget = headroom.largest_level;
  const int64_t addends = headroom.addends;
  const int64_t magnitude = c.data.magnitude;
  ExactPlan plan;
  plan.addend = std::clamp<int64_t>(budget / (8 * std::max<int64_t>(addends, 1)), 1,
                                    std::min<int64_t>(magnitude, 64));
  budget = std::max<int64_t>(budget - plan.addend * addends, 4);

  const int64_t taps = Resolve(c, 0).conv.Taps();
  const auto [spread_over, summed_over] = GradientSums(c);
  plan.passes = (std::max(taps, spread_over) + budget - 1) / budget;
  // Terms of either sign cancel: so many, of levels 1 and 2, have a spread of half the budget.
  const int64_t cancelling = std::max(budget, budget * budget / 10);
  const bool cancels = c.data.dense && IsCoded(c.OutputType()) && plan.passes > 1;
  if (cancels) plan.passes = (taps + cancelling - 1) / cancelling;
  const int64_t live = (taps + plan.passes - 1) / plan.passes;
  const int64_t product = cancels ? 2 : budget / live;
  // Coded weights are levels times 2, 4 or 8, and only those within 64 are safe on every backend.
  plan.weight = std::min({static_cast<int64_t>(std::sqrt(product)), magnitude, int64_t{8}});
  const int64_t widest = IsCoded(c.dtype) ? static_cast<int64_t>(Facts(c.dtype).max) : 4096;
  plan.input = std::min({product / plan.weight, magnitude * magnitude, widest});

  if (!c.gradients.empty()) {
    const auto share = [](int64_t terms, int64_t parts) {
      return std::max<int64_t>(1, (terms + parts - 1) / parts);
    };
    // One value repeated has no share to leave out.
    if (c.output_gradient_view.value_or(View{}).step > 0)
      plan.gradient_passes = share(summed_over, budget);
    if (spread_over > 0 && plan.passes > 1 && plan.gradient_passes > 1)
      plan.dense_passes = plan.passes;
    const int64_t beside_weight = std::max<int64_t>(1, budget / share(spread_over, plan.passes));
    const int64_t beside_input =
        std::max<int64_t>(1, budget / share(summed_over, plan.gradient_passes));
    plan.gradient =
        std::min({static_cast<int64_t>(std::sqrt(std::min(beside_weight, beside_input))), magnitude,
                  int64_t{8}});
    plan.weight = std::min(plan.weight, beside_weight / plan.gradient);
    plan.input = std::min(plan.input, beside_input / plan.gradient);
  }

  if (clamp_radius > 0) {
    const double spread = std::sqrt(live) * (plan.input + 1) * (plan.weight + 1) / 4;
    const double wanted = std::max(clamp_radius, SpreadToReachBounds(c));
    plan.unit_for_clamps =
        std::ldexp(1, std::clamp(std::ilogb(wanted / std::max(spread, 2.0)), -12, 4));
  }
  return plan;
}

}  // namespace convfuzz

#include "harness/triage/hint.h"

#include <fmt/format.h>

#include <algorithm>

namespace convfuzz {
namespace {

// Tiles and vectors are multiples of this.
constexpr int64_t kLeastTile = 4;

std::string HintFor(const Bound& bound, bool needs_a_window) {
  if (bound.form == Bound::Form::kNoMultiple)
    return fmt::format("a tile's tail: it fails unless {} is a multiple of {}",
                       Name(bound.quantity), bound.number);
  if (bound.form != Bound::Form::kAtLeast) return "";
  const std::string edge = fmt::format("{} = {} fails, and {} passes", Name(bound.quantity),
                                       bound.number, bound.number - 1);
  if (needs_a_window &&
      (bound.quantity == Quantity::kInputSize || bound.quantity == Quantity::kOutputSize))
    return "a halo, where a window reaches into the next tile: " + edge;
  return (bound.number - 1) % kLeastTile == 0 ? "a tile's tail: " + edge : "";
}

}  // namespace

std::string HintFor(const Finding& finding) {
  const Condition& trigger = finding.trigger.condition;
  const auto needs = [&](const char* trait) {
    return Includes(WithImplied(trigger.traits.present),
                    TraitsNamed(std::vector<std::string>{trait}));
  };
  if (finding.instead.starts_with("precision was lost") || finding.instead.contains("saturate"))
    return "an accumulator that is too narrow";
  for (const Bound& bound : trigger.bounds) {
    if (std::string hint = HintFor(bound, needs("spatial_kernel")); !hint.empty()) return hint;
  }
  if (finding.instead.contains("whose window holds none"))
    return "a mask that multiplies by zero, where it should leave the element out";
  if (needs("padded") &&
      (finding.where.contains("the border") || finding.instead.contains("poison")))
    return "a missing mask, where a window reaches the padding";
  return "";
}

}  // namespace convfuzz

#include "oracles/chosen_grids.h"

#include <fmt/format.h>

#include <algorithm>

namespace convfuzz {
namespace {

// What quantizers take when they have seen no value.
constexpr double kDefaultScale = 1;
// Even a grid of four bits has seven steps to its largest value.
constexpr double kFewestSteps = 2;
// No calibration clips away so much as outliers.
constexpr double kMostClipping = 64;
// A calibration runs in floats. Where a step cancels its input it sees zeros, and what is left here
// is the rounding of that input: a few of its 127 steps.
constexpr double kRoundingShare = 1.0 / 16;

}  // namespace

GridCheck::GridCheck(std::string name, const Quantization& own)
    : name_(std::move(name)), own_(own.scales.empty() ? 0 : std::ranges::max(own.scales)) {}

void GridCheck::Observe(const Enclosure& values) {
  const double largest = Largest(values.value);
  largest_ = std::max(largest_, largest);
  MayCancel(largest);
}

void GridCheck::MayCancel(double largest) { unseen_ = std::max(unseen_, largest * kRoundingShare); }

void GridCheck::MayLift(double amount) { unseen_ = std::max(unseen_, amount); }

void GridCheck::Require(const Enclosure& values) {
  if (values.value.empty()) return;
  const double largest = Largest(values.value);
  largest_ = std::max(largest_, largest);
  needed_ = std::min(needed_, largest);
}

std::string GridCheck::CoarsenessOf(const std::optional<Grid>& grid) const {
  const double step = grid ? std::ranges::max(grid->quantization.scales) : 0;
  if (largest_ == 0 || step <= std::max({kDefaultScale, own_, largest_ / kFewestSteps})) return "";
  return fmt::format("chose a scale of {:g} for the {}, whose values reach only {:g}", step, name_,
                     largest_);
}

std::string GridCheck::FaultOf(const std::optional<Grid>& grid) const {
  if (!grid || needed_ == HUGE_VAL) return "";
  const double step = std::ranges::max(grid->quantization.scales);
  if (step == own_ || (grid->max - grid->min) * step * kMostClipping >= needed_ - unseen_)
    return CoarsenessOf(grid);
  return fmt::format("chose a scale of {:g} for the {}, whose values reach {:g}", step, name_,
                     needed_);
}

}  // namespace convfuzz

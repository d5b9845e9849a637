#include "harness/triage/bounds.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "harness/case/graph.h"
#include "harness/generate/generator.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

constexpr std::array<int64_t, 9> kModuli = {2, 3, 4, 8, 16, 32, 64, 128, 256};
constexpr int64_t kUsualBlock = 64;
constexpr int64_t kLeastEvidence = 16;  // Failing sizes, for a threshold that has exceptions.
constexpr int64_t kLeastProduct = 9;
constexpr int64_t kLeastScanWork = 2'000'000;

// One size of a failing case, run at other values.
class Scan {
 public:
  Scan(const Case& failing, Quantity quantity, const ProbeCases& probe)
      : failing_(failing), quantity_(quantity), probe_(probe), own_(LargestOf(failing)) {
    points_[own_] = {failing, TraitsOf(failing), true};
  }

  void Measure(const TraitSet& trigger, bool thorough) {
    const int64_t block = (own_ / kUsualBlock + 1) * kUsualBlock;
    if (own_ >= kLeastThreshold) Run({own_ - 1, own_ + 1, own_ + 3, 2 * own_});
    if (!thorough) return;
    Run({own_ + 1, own_ + 2, own_ + 3, block});
    if (!TraitsErr(trigger) && own_ < kLeastThreshold) return;
    std::set<int64_t> values = {1, 2, 8, block + kUsualBlock, block + 1, block + 32};
    // If it fails from just past a tile, these are whole tiles.
    if (own_ > kUsualBlock) values.insert({2 * (own_ - 1), 3 * (own_ - 1)});
    for (int64_t value = std::max<int64_t>(1, own_ - 16); value <= own_ + 33; ++value)
      values.insert(value);
    Run(values);
  }

  // The simplest bounds that agree with every value that was run.
  std::vector<Bound> Explain(const TraitSet& trigger) const {
    if (!TraitsErr(trigger) || std::ranges::count(points_, true, Fails) < 3) return {};
    const int64_t first = std::ranges::find_if(points_, Fails)->first;
    const Bound threshold{quantity_, Bound::Form::kAtLeast, first};
    const bool may_start = first >= kLeastThreshold && points_.contains(first - 1);
    if (may_start && Agree({threshold})) return {threshold};
    const auto above = [&](bool fails) {
      return std::ranges::count_if(
          points_, [&](const auto& point) { return point.first > first && Fails(point) == fails; });
    };
    for (const int64_t modulus : above(false) < 2 ? std::span<const int64_t>() : kModuli) {
      for (const Bound& period :
           {Bound{quantity_, Bound::Form::kNoMultiple, modulus},
            Bound{quantity_, Bound::Form::kRemainder, modulus, first % modulus}}) {
        if (Agree({period})) return {period};
        if (may_start && Agree({threshold, period})) return {threshold, period};
      }
    }
    // A bound holds if it does on any axis, so none can say that the long one is no multiple.
    if (may_start && above(true) >= kLeastEvidence && above(true) >= 4 * above(false))
      return {threshold};
    return {};
  }

  Contrast ContrastOf(const Bound& bound) const {
    const int64_t first = std::ranges::find_if(points_, Fails)->first;
    if (bound.form == Bound::Form::kAtLeast) {
      return {bound.Text(), points_.at(first - 1).spelled,
              fmt::format("fails from {}, passes at {}", bound.number, bound.number - 1)};
    }
    const auto& [value, point] =
        *std::ranges::find_if(points_, [&](const auto& p) { return p.first > first && !Fails(p); });
    return {bound.Text(), point.spelled, fmt::format("fails at {}, passes at {}", first, value)};
  }

  // The traits that change with the size, and so only approximate a bound on it.
  TraitSet Varying() const {
    TraitSet varying;
    for (const auto& [value, point] : points_) varying |= point.traits ^ points_.at(own_).traits;
    return varying;
  }

 private:
  struct Point {
    Case spelled;
    TraitSet traits;
    bool fails = false;
  };

  static bool Fails(const std::pair<const int64_t, Point>& point) { return point.second.fails; }

  int64_t LargestOf(const Case& c) const { return std::ranges::max(ValuesOf(quantity_, c)); }

  void Run(const std::set<int64_t>& values) {
    std::vector<Case> cases;
    for (const int64_t value : values) {
      if (!tried_.insert(value).second || value == own_) continue;
      auto c = Resized(failing_, quantity_, [&](int64_t v) { return v == own_ ? value : v; });
      if (c && LargestOf(*c) == value &&
          WorkOf(*c) <= std::max(kLeastScanWork, 4 * WorkOf(failing_)))
        cases.push_back(*std::move(c));
    }
    const std::vector<Probe> results = probe_(cases);
    for (size_t i = 0; i < cases.size(); ++i) {
      const int64_t value = LargestOf(cases[i]);
      // That a larger case is left to other code says nothing of this code.
      if (results[i] == Probe::kSaysNothing ||
          (results[i] == Probe::kPassesElsewhere && value > own_))
        continue;
      points_[value] = {cases[i], TraitsOf(cases[i]), Failed(results[i])};
    }
  }

  // Whether the traits get any value wrong.
  bool TraitsErr(const TraitSet& trigger) const {
    return std::ranges::any_of(points_ | std::views::values, [&](const Point& point) {
      return point.fails != Includes(point.traits, trigger);
    });
  }

  bool Agree(const std::vector<Bound>& bounds) const {
    return std::ranges::all_of(points_ | std::views::values, [&](const Point& point) {
      return point.fails == Condition{.bounds = bounds}.Holds(point.spelled, {});
    });
  }

  const Case& failing_;
  Quantity quantity_;
  const ProbeCases& probe_;
  int64_t own_;
  std::set<int64_t> tried_;
  std::map<int64_t, Point> points_;
};

// A minimal case has one group and no stride, so two sizes may cross a threshold together. Returns
// the bound on the other, if a case in which only that one crosses it still fails.
Bound Disentangled(const Bound& bound, const Case& failing, const ProbeCases& probe) {
  if (bound.form != Bound::Form::kAtLeast) return bound;
  Quantity twin = Quantity::kInputSize;
  std::optional<Case> other;
  if (bound.quantity == Quantity::kOutputSize) {
    const auto next = [](int64_t size) { return size + 1; };
    other = Resized(failing, Quantity::kStride, next);
    if (other && probe({&*other, 1})[0] == Probe::kSaysNothing)
      other = Resized(failing, Quantity::kKernelSize, next);
  } else if (bound.quantity == Quantity::kGroupIn || bound.quantity == Quantity::kGroupOut) {
    twin = bound.quantity == Quantity::kGroupIn ? Quantity::kInChannels : Quantity::kOutChannels;
    other = Resized(failing, bound.quantity, [](int64_t count) { return (count + 1) / 2; });
    if (other) other = Resized(*other, Quantity::kGroups, [](int64_t count) { return 2 * count; });
    // Where there are no groups, the plainer name is as right.
    if (other && failing.groups == 1 && probe({&*other, 1})[0] == Probe::kSaysNothing)
      return {twin, bound.form, bound.number};
  }
  if (!other || bound.Holds(*other) || !Failed(probe({&*other, 1})[0])) return bound;
  return {twin, bound.form, std::ranges::max(ValuesOf(twin, failing))};
}

// A kernel may tile a product of sizes as one axis. Returns the case with all of the product in one
// size, if it fails both so and with the product spread over several.
std::optional<Case> FlatIfProductMatters(Quantity product, const Case& failing, TraitSet& varying,
                                         const ProbeCases& probe) {
  const bool is_sum = product == Quantity::kSumLength;
  const Quantity factor = is_sum ? Quantity::kGroupIn : Quantity::kOutputSize;
  const auto largest = [](Quantity quantity, const Case& c) {
    return std::ranges::max(ValuesOf(quantity, c));
  };
  const int64_t own = largest(product, failing);
  std::optional<Case> flat = Resized(failing, product, std::identity{});
  if (own < kLeastProduct || !flat || largest(product, *flat) != own) return std::nullopt;
  std::optional<Case> spread = failing;
  if (largest(factor, failing) == own) {
    // Half as long, and two wide or high.
    spread = Resized(*flat, factor, [&](int64_t size) { return size == own ? (own + 1) / 2 : 2; });
    if (spread && is_sum)
      spread = Resized(*spread, Quantity::kKernelSize, [](int64_t) { return 2; });
  }
  if (!spread || largest(product, *spread) < own ||
      !std::ranges::all_of(probe(std::vector{*flat, *spread}), Failed))
    return std::nullopt;
  varying = TraitsOf(*flat) ^ TraitsOf(*spread);
  return flat;
}

}  // namespace

void AddBounds(Trigger& trigger, const Case& failing, bool thorough, const ProbeCases& probe) {
  using enum Quantity;
  if (!HasAnswer(failing) || failing.inputs[0][0] == 0) return;
  Case start = failing;
  PinZeroPoints(start);
  std::set<Quantity> explained;
  for (const Quantity quantity :
       {kSumLength, kOutputPixels, kBatch, kGroups, kGroupIn, kGroupOut, kKernelSize, kStride,
        kDilation, start.transposed() ? kInputSize : kOutputSize}) {
    TraitSet varying;
    const bool is_product = quantity >= kOutputPixels;
    const std::optional<Case> base =
        is_product ? FlatIfProductMatters(quantity, start, varying, probe) : start;
    if (!base || explained.contains(quantity)) continue;
    Scan scan(*base, quantity, probe);
    Condition condition = trigger.condition;
    const TraitSet traits = condition.traits.present & ~varying;
    scan.Measure(traits, thorough);
    Quantity named = quantity;
    for (const Bound& measured : scan.Explain(traits)) {
      if (is_product && !measured.Holds(start)) continue;
      if (quantity == kSumLength) explained.insert({kGroupIn, kKernelSize});
      if (quantity == kOutputPixels) explained.insert({kInputSize, kOutputSize});
      varying |= scan.Varying();
      Bound bound = Disentangled(measured, start, probe);
      // A period is of the same channels as its threshold.
      if (bound.form != Bound::Form::kAtLeast && named >= kInChannels && named <= kGroupOut)
        bound.quantity = named;
      named = bound.quantity;
      condition.traits.present &= ~varying;
      trigger.core &= ~varying;
      trigger.cures &= ~varying;
      condition.bounds.push_back(bound);
      Contrast contrast = scan.ContrastOf(measured);
      contrast.trait = bound.Text();
      if (bound != measured && bound.form == Bound::Form::kAtLeast) {
        contrast.change = fmt::format("fails from {}, passes at {}", bound.number,
                                      std::ranges::max(ValuesOf(bound.quantity, contrast.passing)));
      }
      trigger.contrasts.push_back(std::move(contrast));
    }
    trigger.Widen(condition);
  }
}

}  // namespace convfuzz

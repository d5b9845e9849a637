#include "harness/conform/cover.h"

#include <algorithm>
#include <array>

#include "harness/case/validate.h"
#include "harness/conform/combinations.h"
#include "harness/generate/generator.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

constexpr int kSurvey = 60'000;
// For each case. A better search gives fewer cases, and triples need many.
constexpr int kStepsForPairs = 800;
constexpr int kStepsForTriples = 6000;
// A search ends after this many tries in a row at a case that tests anything new.
constexpr int kFruitlessTries = 2;
constexpr int64_t kMostWork = 400'000;
// For each trait that a case should have only where it must.
constexpr double kCostOfOddity = 0.1;

// These leave a kernel's main loop little or nothing to do.
const TraitSet& Cramping() {
  static const TraitSet traits = TraitsNamed(
      std::vector<std::string>{"input_unit_axis", "output_unit_axis", "kernel_exceeds_input",
                               "stride_exceeds_output", "pad_reaches_kernel"});
  return traits;
}

// One pixel has many traits at once, so a search would choose little else. And a backend that
// mistakes a rare spelling shows no other bug on a case that has it.
size_t CountOddities(const TraitSet& traits) {
  static const TraitSet odd =
      Cramping() | TraitsNamed(std::vector<std::string>{"kernel=one_element", "stride=one_element",
                                                        "dilation=one_element",
                                                        "padding=one_element", "output_padded"});
  return (traits & odd).count();
}

// Gives each absence that counts one of the bits that no trait has.
TraitSet WithAbsences(TraitSet traits, const TraitSet& among) {
  static const TraitSet optional = TraitsNamed(std::vector<std::string>{
      "bias", "strided", "dilated", "padded", "batched", "data=real", "guard=before", "per_channel",
      "input_zero_point", "output_zero_point"});
  static const size_t count = AllTraits().size();
  size_t spare = count;
  traits.set(spare++, (among & Cramping()).any() && (traits & Cramping()).none());
  for (size_t trait = 0; trait < count; ++trait) {
    if (optional[trait]) traits.set(spare++, among[trait] && !traits[trait]);
  }
  return traits;
}

// The case without what the region does not have, if that lies in it.
std::optional<Candidate> Confined(Case c, const Region& region) {
  static const TraitSet unwanted = TraitsNamed(std::array<std::string, 1>{"pad_negative"});
  if (c.dtype != region.type->input) return std::nullopt;
  c.invalid = {};
  for (const Capability& capability : AllCapabilities()) {
    if (std::ranges::count(region.capabilities, &capability) == 0) capability.remove(c);
  }
  // No trait tells the order of steps. Models have the activation last, and libraries fuse it
  // there.
  std::ranges::stable_partition(c.then, [](const Step& step) { return !step.Clamps(); });
  Repair(c);
  if (!IsWellFormed(c) || WorkOf(c) > kMostWork) return std::nullopt;
  Candidate confined = WithTraits(std::move(c));
  if (!region.pattern.Matches(confined.traits) || (confined.traits & unwanted).any() ||
      !ProfileOf(confined.traits).starts_with(std::string(region.type->name) + '/')) {
    return std::nullopt;
  }
  return confined;
}

}  // namespace

Coverer::Coverer() {
  Random random(0);
  for (int i = 0; i < kSurvey; ++i) survey_.push_back(WithTraits(Generate(random)));
}

std::optional<Candidate> Coverer::AnyIn(const Region& region) const {
  for (const Candidate& drawn : survey_) {
    if (!Includes(drawn.traits, region.pattern.present)) continue;
    Case c = drawn.spelled;
    if (!Includes(drawn.traits, region.type->traits)) {
      SetType(c, region.type->input);
      if (region.type->natural.any()) c.weight_dtype = region.type->input;
    }
    if (auto confined = Confined(std::move(c), region)) return confined;
  }
  return std::nullopt;
}

std::vector<Candidate> Coverer::Cover(const Region& region, const Goal& goal,
                                      std::span<const Candidate> earlier, Random& random) const {
  static const TraitSet real = TraitsNamed(TraitNames(~TraitSet()));
  std::optional<Candidate> best = AnyIn(region);
  if (!best) return {};
  Combinations covered(goal.size, goal.among | ~real);
  covered.Add(~(goal.anchors | Combinations::Masking()));
  for (const Candidate& c : earlier) covered.Add(WithAbsences(c.traits, goal.among));
  const auto score = [&](const Candidate& c) {
    return covered.CountNew(WithAbsences(c.traits, goal.among)) /
           (1 + kCostOfOddity * CountOddities(c.traits));
  };
  std::vector<Candidate> chosen;
  for (int fruitless = 0; fruitless < kFruitlessTries;) {
    double best_score = 0;
    for (int step = goal.size == 2 ? kStepsForPairs : kStepsForTriples; step > 0; --step) {
      std::optional<Candidate> next = Confined(Mutate(best->spelled, random), region);
      if (!next) continue;
      if (const double next_score = score(*next); next_score >= best_score) {
        best = std::move(next);
        best_score = next_score;
      }
    }
    fruitless = best_score > 0 ? 0 : fruitless + 1;
    if (best_score == 0) continue;
    covered.Add(WithAbsences(best->traits, goal.among));
    chosen.push_back(*best);
  }
  return chosen;
}

}  // namespace convfuzz

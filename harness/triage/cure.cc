#include "harness/triage/cure.h"

#include <algorithm>
#include <cmath>

#include "harness/case/graph.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"

namespace convfuzz {
namespace {

// In traits changed: a cure that fails for another cause takes more runs to judge.
constexpr double kCostOfAnotherTrigger = 1.5;

// The nearest value that `bound` does not admit.
int64_t Outside(const Bound& bound, int64_t value) {
  if (!bound.Admits(value)) return value;
  if (bound.form == Bound::Form::kAtLeast) return bound.number - 1;
  return bound.form == Bound::Form::kRemainder ? value + 1
                                               : value + bound.number - value % bound.number;
}

}  // namespace

std::vector<Case> CuresOf(const Case& c, const Condition& trigger, size_t count,
                          std::span<const Condition* const> barred,
                          std::span<const Condition* const> shunned) {
  Case start = c;
  start.tensors = {};
  start.found_on.reset();
  PinZeroPoints(start);
  const TraitSet own = TraitsOf(start);
  const bool possible = HasAnswer(start);
  const auto count_holding = [](auto conditions, const Case& edited, const TraitSet& traits) {
    return std::ranges::count_if(conditions, [&](auto* one) { return one->Holds(edited, traits); });
  };
  // That an impossible case is declined says nothing of a possible one.
  const auto is_usable = [&](const Case& edited, const TraitSet& traits) {
    return (!possible || HasAnswer(edited)) && CostsLittleMore(edited, start) &&
           count_holding(barred, edited, traits) == 0;
  };

  std::vector<Case> cures;
  for (const Bound& bound : trigger.bounds) {
    const auto edited =
        Resized(start, bound.quantity, [&](int64_t v) { return Outside(bound, v); });
    if (edited && !bound.Holds(*edited) && is_usable(*edited, TraitsOf(*edited)))
      cures.push_back(*edited);
  }

  struct Term {
    size_t trait;
    double cost = HUGE_VAL;
    Case cure;
  };
  std::vector<Term> terms;
  for (size_t trait = 0; trait < AllTraits().size(); ++trait) {
    if (trigger.traits.present[trait] || trigger.traits.absent[trait]) terms.push_back({trait});
  }
  for (const Edit& edit : terms.empty() ? std::span<const Edit>() : AllEdits()) {
    const std::optional<Case> edited = Apply(edit, start);
    const TraitSet traits = edited ? TraitsOf(*edited) : own;
    if (trigger.traits.Matches(traits)) continue;
    const double cost =
        static_cast<double>((own & ~traits).count()) +
        0.5 * static_cast<double>((traits & ~own).count()) +
        kCostOfAnotherTrigger * static_cast<double>(count_holding(shunned, *edited, traits));
    for (Term& term : terms) {
      if (traits[term.trait] == own[term.trait] || cost >= term.cost || !is_usable(*edited, traits))
        continue;
      term = {term.trait, cost, *edited};
    }
  }
  std::ranges::stable_sort(terms, std::greater{},
                           [](const Term& term) { return Rarity(term.trait); });
  for (Term& term : terms) {
    if (term.cost < HUGE_VAL && std::ranges::count(cures, term.cure) == 0)
      cures.push_back(std::move(term.cure));
  }
  cures.resize(std::min(cures.size(), count));
  return cures;
}

}  // namespace convfuzz

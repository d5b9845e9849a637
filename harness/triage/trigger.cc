#include "harness/triage/trigger.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/format/json.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"
#include "harness/tensor/random.h"
#include "harness/triage/facet.h"
#include "harness/triage/given_data.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

// Losing one trait often takes another with it, unless a second edit puts that back. A second edit
// that does anything else would only risk meeting another bug.
constexpr int kDoubleEdits = 6000;
// A rare trait that leads to an implementation is likely to be what that gets wrong, too.
constexpr double kRareBits = 3.3;
constexpr int64_t kMostGivenValues = 1 << 14;

struct Neighbour {
  Case spelled;
  TraitSet traits;
  double distance;
  std::optional<Probe> result;
  bool questioned = false;
};

bool HasFailed(std::optional<Probe> result) { return result && Failed(*result); }

std::vector<Neighbour> Neighbours(const Case& failing, int double_edits) {
  Case c = failing;
  c.tensors = {};
  PinZeroPoints(c);
  const TraitSet own = TraitsOf(c);
  const bool possible = HasAnswer(c);
  const int64_t work_limit = std::max(kLargestGeneratedWork, 2 * WorkOf(c));
  const double complexity = Complexity(c);
  std::vector<Neighbour> near;
  // `wanted` holds the traits of which the edited case must have one, if it holds any.
  const auto add = [&](std::optional<Case> edited, double edits, const TraitSet& wanted) {
    // That an impossible case is declined says nothing of a possible one.
    if (!edited || (possible && !HasAnswer(*edited)) || WorkOf(*edited) > work_limit) return;
    PinZeroPoints(*edited);
    const TraitSet traits = TraitsOf(*edited);
    if (Includes(traits, own) || (wanted.any() && (traits & wanted).none()) ||
        std::ranges::any_of(
            near, [&](const Neighbour& n) { return n.traits == traits && n.spelled == *edited; })) {
      return;
    }
    const double distance = edits + (own & ~traits).count() + 0.5 * (traits & ~own).count() +
                            0.01 * std::abs(Complexity(*edited) - complexity);
    near.push_back({*std::move(edited), traits, distance});
  };
  for (const Edit& edit : AllEdits()) add(Apply(edit, c), 1, {});
  const size_t singles = near.size();
  Random random(0);
  for (int i = 0; i < double_edits && singles > 0; ++i) {
    const Neighbour& first = near[random.Index(singles)];
    const TraitSet lost = own & ~first.traits;
    if (lost.count() > 1)
      add(Apply(AllEdits()[random.Index(AllEdits().size())], first.spelled), 2, lost);
  }
  // Without the values that it needs, every trait would seem to cure the failure.
  for (Neighbour& neighbour : near) {
    if (failing.tensors.empty() || failing.tensors.Count() > kMostGivenValues) break;
    neighbour.spelled = Refitted(neighbour.spelled, failing, false).value_or(neighbour.spelled);
  }
  std::ranges::stable_sort(near, {}, &Neighbour::distance);
  return near;
}

// The file's keys, with those of `quantization` among them.
Json Flattened(const Case& c) {
  Json json = CaseToJson(c);
  json.update(json.value("quantization", Json::object()));
  json.erase("quantization");
  return json;
}

std::string DescribeChange(Case failing, const Case& passing) {
  PinZeroPoints(failing);
  const Json before = Flattened(failing);
  const Json after = Flattened(passing);
  Json keys = before;
  keys.update(after);
  std::vector<std::string> was;
  std::vector<std::string> now;
  for (const auto& [key, unused] : keys.items()) {
    if (before.value(key, Json()) == after.value(key, Json()) || key == "tensors") continue;
    for (const auto& [side, json] : {std::pair{&was, &before}, std::pair{&now, &after}}) {
      side->push_back(json->contains(key) ? key + " " + Dump(json->at(key)) : "default " + key);
    }
  }
  return fmt::format("fails with {}; passes with {}", fmt::join(was, ", "), fmt::join(now, ", "));
}

// Of the neighbours without `trait` that are still to be run, the one that tells most.
Neighbour* NextToRun(std::vector<Neighbour>& near, size_t trait, const TraitSet& suspects,
                     std::set<std::string>& tried_sets, bool vary) {
  Neighbour* best = nullptr;
  size_t best_cost = 0;
  for (Neighbour& neighbour : near) {
    if (neighbour.result || neighbour.traits[trait]) continue;
    // One that keeps the other suspects isolates this trait. Cases with the very same traits
    // mostly end alike.
    size_t cost = (suspects & ~neighbour.traits).count();
    if (best != nullptr && cost >= best_cost) continue;
    if (vary && tried_sets.contains(neighbour.traits.to_string())) cost += 2;
    if (best != nullptr && cost >= best_cost) continue;
    best = &neighbour;
    best_cost = cost;
  }
  if (best != nullptr) tried_sets.insert(best->traits.to_string());
  return best;
}

// The nearest passing neighbour that only `trait` keeps out of `trigger`.
const Neighbour* NearestPassing(const std::vector<Neighbour>& near, size_t trait, TraitSet trigger,
                                bool on_same_path = false) {
  trigger.reset(trait);
  const auto found = std::ranges::find_if(near, [&](const Neighbour& n) {
    const bool passed =
        n.result == Probe::kPasses || (!on_same_path && n.result == Probe::kPassesElsewhere);
    return passed && !n.traits[trait] && Includes(n.traits, trigger);
  });
  return found == near.end() ? nullptr : &*found;
}

// Drops the suspects that no passing neighbour calls for. Where several would do, the commonest
// goes first, since a rare trait is less likely to be there by chance.
TraitSet DropNeedless(TraitSet suspects, const std::vector<Neighbour>& near,
                      bool on_same_path = false) {
  std::vector<size_t> order(suspects.size());
  std::iota(order.begin(), order.end(), 0);
  // That a case has no output says more than any size that leads there.
  static const TraitSet impossible = TraitsNamed(std::array<std::string, 1>{"impossible"});
  std::ranges::stable_sort(order, {}, [](size_t t) { return std::pair(impossible[t], Rarity(t)); });
  for (const size_t trait : order) {
    const bool strictly = on_same_path && Rarity(trait) < kRareBits;
    if (suspects[trait] && NearestPassing(near, trait, suspects, strictly) == nullptr)
      suspects.reset(trait);
  }
  return suspects;
}

// Runs neighbours, and returns those of the `suspects` that every failing one has.
TraitSet Narrow(TraitSet suspects, std::vector<Neighbour>& near, int tries,
                const ProbeCases& probe) {
  for (const Neighbour& neighbour : near) {
    if (HasFailed(neighbour.result)) suspects &= neighbour.traits;
  }
  std::set<std::string> tried_sets;
  for (int round = 0; round < tries; ++round) {
    std::vector<Neighbour*> wave;
    std::vector<Case> cases;
    for (size_t trait = 0; trait < suspects.size(); ++trait) {
      Neighbour* next =
          suspects[trait] ? NextToRun(near, trait, suspects, tried_sets, round % 2 == 1) : nullptr;
      if (next == nullptr) continue;
      next->result = Probe::kSaysNothing;
      wave.push_back(next);
      cases.push_back(next->spelled);
    }
    const std::vector<Probe> results = probe(cases);
    for (size_t i = 0; i < wave.size(); ++i) {
      wave[i]->result = results[i];
      if (Failed(results[i])) suspects &= wave[i]->traits;
    }
  }
  return suspects;
}

// A neighbour that still fails with a trait of the trigger taken out fails for another reason, and
// so clears no trait. Returns true if there was one.
bool DismissStrangers(const TraitSet& trigger, std::vector<Neighbour>& near,
                      const ProbeCases& probe) {
  std::vector<Neighbour*> owners;
  std::vector<Case> cases;
  for (Neighbour& neighbour : near) {
    if (trigger.none() || !HasFailed(neighbour.result) || std::exchange(neighbour.questioned, true))
      continue;
    const std::vector<Neighbour> second = Neighbours(neighbour.spelled, 0);
    for (size_t trait = 0; trait < trigger.size(); ++trait) {
      if (!trigger[trait]) continue;
      const auto without = std::ranges::find_if(second, [&](auto& n) { return !n.traits[trait]; });
      if (without == second.end()) continue;
      owners.push_back(&neighbour);
      cases.push_back(without->spelled);
    }
  }
  const std::vector<Probe> results = probe(cases);
  for (size_t i = 0; i < owners.size(); ++i) {
    if (Failed(results[i])) owners[i]->result = Probe::kSaysNothing;
  }
  return std::ranges::any_of(results, Failed);
}

}  // namespace

Trigger FindTrigger(const Case& failing, int tries, int reviews, const ProbeCases& probe) {
  std::vector<Neighbour> near = Neighbours(failing, kDoubleEdits);
  const TraitSet own = TraitsOf(failing);
  TraitSet suspects = Narrow(own, near, tries, probe);
  TraitSet traits = DropNeedless(suspects, near);
  while (reviews-- > 0 && DismissStrangers(traits, near, probe)) {
    suspects = Narrow(own, near, (tries + 3) / 4, probe);
    traits = DropNeedless(suspects, near);
  }
  // No edit moves a bad value to another argument, so no neighbour can show that this one matters.
  static const TraitSet any_argument = TraitsNamed(std::array<std::string, 1>{"invalid_argument"});
  traits = (traits & ~any_argument) | InvalidArgumentsOf(failing);
  Trigger trigger{.condition = {{traits}}, .core = DropNeedless(WithImplied(traits), near, true)};
  for (size_t trait = 0; trait < own.size(); ++trait) {
    trigger.cures[trait] = suspects[trait] && std::ranges::any_of(near, [&](const Neighbour& n) {
                             return n.result == Probe::kPasses && !n.traits[trait];
                           });
    if (!traits[trait]) continue;
    const Neighbour* nearest = NearestPassing(near, trait, traits);
    if (nearest == nullptr) nearest = NearestPassing(near, trait, {});
    if (nearest == nullptr) continue;
    const Case& passing = nearest->spelled;
    trigger.contrasts.push_back(
        {AllTraits()[trait].name, passing, DescribeChange(failing, passing)});
  }
  return trigger;
}

void Trigger::Widen(const Condition& wider) {
  condition = wider;
  const std::vector<std::string> terms = wider.Terms();
  std::erase_if(contrasts,
                [&](auto& contrast) { return std::ranges::count(terms, contrast.trait) == 0; });
}

}  // namespace convfuzz

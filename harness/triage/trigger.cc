#include "harness/triage/trigger.h"

#include <algorithm>
#include <set>

#include "harness/case/case_file.h"
#include "harness/case/geometry.h"
#include "harness/case/json.h"
#include "harness/case/random.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

// Losing one trait often takes another with it, unless a second edit puts that back.
constexpr int kDoubleEdits = 3000;

struct Neighbour {
  Case spelled;
  TraitSet traits;
  double distance;
  std::optional<Probe> result;
};

std::vector<Neighbour> Neighbours(Case c, int double_edits) {
  c.tensors = {};
  const TraitSet own = TraitsOf(c);
  const bool possible = IsPossible(Resolve(c));
  const int64_t work_limit = std::max(kLargestGeneratedWork, 2 * WorkOf(c));
  std::vector<Neighbour> near;
  std::set<std::string> seen;
  const auto add = [&](std::optional<Case> edited, double edits) {
    // That an impossible case is declined says nothing of a possible one.
    if (!edited || (possible && !IsPossible(Resolve(*edited))) || WorkOf(*edited) > work_limit)
      return;
    PinZeroPoints(*edited);
    const TraitSet traits = TraitsOf(*edited);
    if ((edits > 1 && Includes(traits, own)) || !seen.insert(FormatCase(*edited)).second) return;
    const double distance = edits + (own & ~traits).count() + 0.5 * (traits & ~own).count() +
                            0.01 * std::abs(Complexity(*edited) - Complexity(c));
    near.push_back({*std::move(edited), traits, distance});
  };
  for (const Edit& edit : AllEdits()) add(Apply(edit, c), 1);
  const size_t singles = near.size();
  Random random(0);
  for (int i = 0; i < double_edits && singles > 0; ++i) {
    const Edit& edit = AllEdits()[random.Index(AllEdits().size())];
    add(Apply(edit, near[random.Index(singles)].spelled), 2);
  }
  std::ranges::stable_sort(near, {}, &Neighbour::distance);
  return near;
}

std::string DescribeChange(const Case& failing, const Case& passing) {
  const Json before = CaseToJson(failing);
  const Json after = CaseToJson(passing);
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

const Neighbour* NearestPassing(const std::vector<Neighbour>& near, size_t trait,
                                TraitSet keeping) {
  keeping.reset(trait);
  const auto found = std::ranges::find_if(near, [&](const Neighbour& n) {
    return n.result == Probe::kPasses && !n.traits[trait] && Includes(n.traits, keeping);
  });
  return found == near.end() ? nullptr : &*found;
}

}  // namespace

Trigger FindTrigger(const Case& failing, int tries, const ProbeCases& probe) {
  std::vector<Neighbour> near = Neighbours(failing, kDoubleEdits);
  TraitSet suspects = TraitsOf(failing);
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
      if (results[i] == Probe::kFails) suspects &= wave[i]->traits;
    }
  }
  for (size_t trait = 0; trait < suspects.size(); ++trait) {
    if (suspects[trait] && NearestPassing(near, trait, {}) == nullptr) suspects.reset(trait);
  }
  Trigger trigger{suspects};
  for (size_t trait = 0; trait < suspects.size(); ++trait) {
    if (suspects[trait]) trigger.traits &= ~AllTraits()[trait].implied;
  }
  // A trait that only ever went together with another has not been shown to matter itself.
  for (size_t trait = 0; trait < suspects.size(); ++trait) {
    if (trigger.traits[trait] && NearestPassing(near, trait, trigger.traits) == nullptr) {
      trigger.traits.reset(trait);
      trigger.traits |= AllTraits()[trait].implied & suspects;
    }
  }
  for (size_t trait = 0; trait < suspects.size(); ++trait) {
    if (trigger.traits[trait]) trigger.traits &= ~AllTraits()[trait].implied;
  }
  for (size_t trait = 0; trait < suspects.size(); ++trait) {
    if (!trigger.traits[trait]) continue;
    const Neighbour* nearest = NearestPassing(near, trait, trigger.traits);
    const Case& passing = (nearest != nullptr ? nearest : NearestPassing(near, trait, {}))->spelled;
    trigger.contrasts.push_back(
        {AllTraits()[trait].name, passing, DescribeChange(failing, passing)});
  }
  return trigger;
}

std::vector<Case> WithoutTrigger(const Case& c, const TraitSet& trigger, size_t count) {
  std::vector<Case> cases;
  for (Neighbour& neighbour : Neighbours(c, 0)) {
    if (cases.size() < count && !Includes(neighbour.traits, trigger)) {
      cases.push_back(std::move(neighbour.spelled));
    }
  }
  return cases;
}

}  // namespace convfuzz

#include "harness/triage/grouping.h"

#include <algorithm>

#include "harness/generate/generator.h"
#include "harness/triage/harm.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxOthers = 32;
constexpr size_t kMaxExamples = 160;
// What one generated case in three has cures many bugs.
constexpr double kBitsOfAKey = 1.6;
// One generated case in eight.
constexpr double kBitsOfASharedCure = 3;
// So many triggers for one error in one implementation show that no traits describe it exactly.
constexpr int64_t kFacetsOfArithmetic = 3;

// Types, the guard pages' side and the kind of data decide mostly how, and how often, a bug shows.
const TraitSet& Incidental() {
  static const TraitSet incidental = [] {
    TraitSet traits;
    for (size_t i = 0; i < AllTraits().size(); ++i) {
      const std::string& name = AllTraits()[i].name;
      traits[i] = name.contains("dtype=") || name.starts_with("mixed_") ||
                  name.starts_with("data=") || name == "float" || name == "quantized" ||
                  name == "guard=before";
    }
    return traits;
  }();
  return incidental;
}

// The part of a facet's trigger that cures it without a change of implementation.
Condition CureOf(const Facet& facet) {
  const TraitSet trigger = WithImplied(facet.trigger.traits.present);
  TraitSet cure =
      facet.cures.any() || !facet.trigger.bounds.empty() ? trigger & facet.cures : trigger;
  if ((cure & ~Incidental()).any()) cure &= ~Incidental();
  return {{cure}, facet.trigger.bounds};
}

// Whether the most particular thing that cures `a` is in `b`'s trigger, or with `loosely` at least
// cured `b`'s own case.
bool KeyCures(const Facet& a, const Facet& b, bool loosely = false) {
  const Condition cure = CureOf(a);
  std::optional<size_t> key;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (cure.traits.present[i] && (!key || Rarity(i) > Rarity(*key))) key = i;
  }
  if (key && Rarity(*key) < kBitsOfAKey && !loosely) return false;
  if (key) return CureOf(b).traits.present[*key] || (loosely && WithImplied(b.cures)[*key]);
  return std::ranges::any_of(cure.bounds, [&](const Bound& bound) {
    return std::ranges::count(b.trigger.bounds, bound.quantity, &Bound::quantity) > 0;
  });
}

bool HasRareTrait(const TraitSet& traits) {
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (traits[i] && Rarity(i) >= kBitsOfASharedCure) return true;
  }
  return false;
}

bool HaveOneError(const Facet& a, const Facet& b) {
  const bool same_slip = AnyNamesASlip(a.instead) && Overlap(a.instead, b.instead);
  const bool same_frame = !a.clue.empty() && a.clue == b.clue;
  // A signal alone says little, unlike a buffer or an assertion.
  const bool same_death = std::ranges::any_of(a.deaths, [&](const std::string& death) {
    return b.deaths.contains(death) && !death.starts_with("died of");
  });
  return same_slip || same_frame || same_death || (!a.symptom.empty() && a.symptom == b.symptom);
}

bool ErrorsAgree(const Facet& a, const Facet& b) {
  if (a.NeedsImpossible() && b.NeedsImpossible()) return a.witness.op == b.witness.op;
  if (a.symptom != b.symptom || !MayShareCause(*a.kinds.begin(), *b.kinds.begin())) return false;
  return (!a.HasOwnError() && !b.HasOwnError()) || HaveOneError(a, b);
}

// Whether one facet can stand for both, and claim no more than was measured.
bool AreOneTrigger(const Facet& a, const Facet& b) {
  if (!ErrorsAgree(a, b)) return false;
  if (a.trigger == b.trigger) return true;
  const auto holds_all_of = [](const Facet& wide, const Facet& narrow) {
    return wide.trigger.Contains(narrow.trigger) &&
           std::ranges::all_of(narrow.families,
                               [&](auto& family) { return wide.HasFamily(family); });
  };
  return holds_all_of(a, b) || holds_all_of(b, a) ||
         (Overlap(a.families, b.families) && a.core.any() && a.core == b.core);
}

// Makes one facet of those in one implementation that something still distinctive cures alike.
bool JoinArithmetic(std::vector<Facet>& facets, size_t first) {
  Facet joined = facets[first];
  std::vector<size_t> members;
  for (size_t i = 0; i < facets.size(); ++i) {
    const Facet& other = facets[i];
    // A slip that depends on the values picks up other traits by luck in each facet.
    const bool same_slip = AnyNamesASlip(joined.instead) && (joined.cures & other.cures).any();
    if (i == first || !Overlap(joined.families, other.families) || !ErrorsAgree(joined, other) ||
        (!same_slip && !KeyCures(facets[first], other))) {
      continue;
    }
    Facet wider = joined;
    wider.Admit(other);
    if (!wider.IsDistinctive()) continue;
    joined = std::move(wider);
    members.push_back(i);
  }
  if (members.empty() || joined.merged < kFacetsOfArithmetic) return false;
  members.push_back(first);
  std::ranges::sort(members, std::greater{});
  joined.witness = facets[members.back()].witness;
  facets[members.back()] = std::move(joined);
  members.pop_back();
  for (const size_t i : members) facets.erase(facets.begin() + static_cast<ptrdiff_t>(i));
  return true;
}

bool JoinOnce(std::vector<Facet>& facets) {
  for (auto a = facets.begin(); a != facets.end(); ++a) {
    const auto b = std::find_if(a + 1, facets.end(), [&](auto& f) { return AreOneTrigger(*a, f); });
    if (b == facets.end()) continue;
    const int64_t merged = std::max(a->merged, b->merged);
    a->Admit(*b);
    a->merged = merged;
    facets.erase(b);
    return true;
  }
  for (size_t i = 0; i < facets.size(); ++i) {
    if (JoinArithmetic(facets, i)) return true;
  }
  return false;
}

}  // namespace

bool FollowsFrom(const Finding& loose, const std::vector<Facet>& facets) {
  if (!loose.triaged || loose.HasTrigger() ||
      !MayShareCause(loose.signature.kind, Verdict::kMemory))
    return false;
  return std::ranges::any_of(facets, [&](const Facet& facet) {
    const auto is_inside = [&](const Case& c) {
      return !facet.trigger.empty() && facet.trigger.Holds(c);
    };
    if (facet.HasOwnError()) return false;
    if (facet.families.contains(loose.signature.family) &&
        MayShareCause(*facet.kinds.begin(), Verdict::kMemory) && is_inside(loose.minimal)) {
      return true;
    }
    // In a long history, some case lies in every facet.
    return facet.MayDamage() && loose.history.size() <= 2 &&
           std::ranges::any_of(loose.history, is_inside, &Trial::spelled);
  });
}

bool ShareCause(const Facet& a, const Facet& b) {
  if (!MayLackOneCheck(a.witness, b.witness, Overlap(a.families, b.families))) return false;
  // A damaged heap can also leave a process waiting or looping.
  const auto hangs_from = [](const Facet& hang, const Facet& damage) {
    return hang.kinds.contains(Verdict::kHang) && damage.MayDamage() &&
           Overlap(hang.families, damage.families) && CureOf(hang) == CureOf(damage) &&
           !CureOf(hang).empty();
  };
  if (hangs_from(a, b) || hangs_from(b, a)) return true;
  // A refusal computes nothing that could disagree, and one bad graph is refused in many words.
  const bool is_refusal = !a.symptom.empty() || !b.symptom.empty();
  if (is_refusal && a.witness.op == b.witness.op && a.trigger.Holds(b.witness) &&
      b.trigger.Holds(a.witness) &&
      std::min(a.trigger.Surprise(), b.trigger.Surprise()) >= kBitsOfASharedCure) {
    return true;
  }
  if (a.NeedsImpossible() != b.NeedsImpossible() || !ErrorsAgree(a, b)) return false;
  if (a.NeedsImpossible()) return true;
  const Condition first = CureOf(a);
  const Condition second = CureOf(b);
  const TraitSet shared =
      WithImplied(a.trigger.traits.present) & WithImplied(b.trigger.traits.present);
  const bool one_way = KeyCures(a, b) || KeyCures(b, a);
  const bool both_ways = KeyCures(a, b, true) && KeyCures(b, a, true);
  if (Overlap(a.families, b.families)) {
    // With no cure, the implementation itself is what both need.
    return both_ways || (one_way && Overlap(a.kinds, b.kinds)) || a.trigger.Contains(b.trigger) ||
           b.trigger.Contains(a.trigger) ||
           (a.cures.none() && b.cures.none() && a.trigger.bounds == b.trigger.bounds) ||
           (HaveOneError(a, b) && HasRareTrait(shared));
  }
  if (!Overlap(a.kinds, b.kinds)) return false;
  if (HaveOneError(a, b)) return one_way || both_ways;
  return both_ways && a.clue == b.clue && first.Holds(b.witness) && second.Holds(a.witness);
}

bool ShareCause(const Finding& a, const Finding& b) {
  const auto stands_alone = [](const Finding& f) {
    return f.signature == kLostSupport || !f.replaces.empty();
  };
  if (a.backend != b.backend || stands_alone(a) || stands_alone(b)) return false;
  if (a.HasTrigger() != b.HasTrigger()) {
    const Finding& loose = a.HasTrigger() ? b : a;
    const std::vector<Facet>& facets = (a.HasTrigger() ? a : b).facets;
    return FollowsFrom(loose, facets) || std::ranges::any_of(facets, [&](const Facet& facet) {
             return facet.Has(loose.signature) && facet.trigger.Holds(loose.minimal);
           });
  }
  if (!a.HasTrigger()) {
    // What follows damage to a process says little of where it shows.
    return a.triaged == b.triaged && a.history.empty() == b.history.empty() &&
           a.signature.kind == b.signature.kind && a.signature.symptom == b.signature.symptom &&
           (a.triaged || a.signature.family == b.signature.family);
  }
  return std::ranges::any_of(a.facets, [&](const Facet& one) {
    return std::ranges::any_of(b.facets,
                               [&](const Facet& other) { return ShareCause(one, other); });
  });
}

void AddTallies(Finding& finding, const Finding& other) {
  finding.count += other.count;
  finding.unverified += other.unverified;
  finding.kinds.insert(other.kinds.begin(), other.kinds.end());
  finding.families.insert(other.families.begin(), other.families.end());
  finding.variants.insert(other.variants.begin(), other.variants.end());
  finding.found_after_seconds = std::min(finding.found_after_seconds, other.found_after_seconds);
  if (!other.absence) finding.absence.reset();
}

void Absorb(Finding& finding, const Finding& other) {
  // Wrong values say more than a crash does, and they are the silent kind.
  const auto rank = [](const Finding& f) {
    return std::tuple(!f.HasTrigger(), f.absence.has_value(), -f.rate,
                      f.signature.kind != Verdict::kWrongValues, Complexity(f.minimal));
  };
  const bool other_is_better = rank(other) < rank(finding);
  Finding merged = other_is_better ? other : finding;
  const Finding& rest = other_is_better ? finding : other;
  merged.id = finding.id;
  if (HarmOf(rest) < HarmOf(merged) && rest.ordinary && rest.signature == merged.signature &&
      rest.variant == merged.variant) {
    merged.ordinary = rest.ordinary;
  }
  AddTallies(merged, rest);
  merged.facets.insert(merged.facets.end(), rest.facets.begin(), rest.facets.end());
  JoinFacets(merged);
  for (const Example& example : rest.examples) {
    if (merged.examples.size() < kMaxExamples && rest.hardware == merged.hardware &&
        std::ranges::count(merged.examples, example.spelled, &Example::spelled) == 0) {
      merged.examples.push_back(example);
    }
  }
  if (!merged.triaged && merged.others.size() < kMaxOthers) {
    merged.others.push_back({rest.original, rest.variant});
    merged.others.insert(merged.others.end(), rest.others.begin(), rest.others.end());
  }
  finding = std::move(merged);
}

void JoinFacets(Finding& finding) {
  while (JoinOnce(finding.facets)) {
  }
  if (!finding.facets.empty()) finding.trigger.Widen(finding.facets[0].trigger);
}

}  // namespace convfuzz

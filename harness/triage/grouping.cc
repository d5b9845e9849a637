#include "harness/triage/grouping.h"

#include <algorithm>

#include "harness/case/geometry.h"
#include "harness/generate/generator.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxOthers = 32;
constexpr size_t kMaxExamples = 96;
// So many triggers for one error in one implementation show that no traits describe it exactly.
constexpr int64_t kFacetsOfArithmetic = 3;

// What cures a facet. The side that the guard pages are on only decides how a bug shows.
Condition CureOf(const Facet& facet) {
  static const TraitSet guard = TraitsNamed(std::array<std::string, 1>{"guard=before"});
  const bool has_core = facet.core.any() || !facet.trigger.bounds.empty();
  return {{WithImplied(has_core ? facet.core : facet.trigger.traits.present) & ~guard},
          facet.trigger.bounds};
}

// Whether the most particular thing that cures `a` cures `b` too.
bool KeyCures(const Facet& a, const Facet& b) {
  const Condition cure = CureOf(a);
  std::optional<size_t> key;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (cure.traits.present[i] && (!key || Rarity(i) > Rarity(*key))) key = i;
  }
  if (key) return WithImplied(b.trigger.traits.present)[*key];
  return std::ranges::any_of(cure.bounds, [&](const Bound& bound) {
    return std::ranges::count(b.trigger.bounds, bound.quantity, &Bound::quantity) > 0;
  });
}

bool NeedsImpossible(const Facet& facet) {
  static const TraitSet impossible = TraitsNamed(std::array<std::string, 1>{"impossible"});
  return Includes(facet.trigger.traits.present, impossible) ||
         facet.kinds.contains(Verdict::kAcceptedInvalid);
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
         (Overlap(a.families, b.families) && CureOf(a).traits.present == CureOf(b).traits.present);
}

// Makes one facet of those in one implementation that something still distinctive cures alike.
bool JoinArithmetic(std::vector<Facet>& facets, size_t first) {
  Facet joined = facets[first];
  std::vector<size_t> members;
  for (size_t i = 0; i < facets.size(); ++i) {
    const Facet& other = facets[i];
    if (i == first || !Overlap(joined.families, other.families) || !ErrorsAgree(joined, other) ||
        !KeyCures(facets[first], other)) {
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
    if (!MayShareCause(*facet.kinds.begin(), Verdict::kMemory) || facet.HasOwnError()) return false;
    if (facet.families.contains(loose.signature.family) && is_inside(loose.minimal)) return true;
    // In a long history, some case lies in every facet.
    return std::ranges::any_of(facet.kinds, IsDeath) && loose.history.size() <= 2 &&
           std::ranges::any_of(loose.history, is_inside, &Trial::spelled);
  });
}

bool ShareCause(const Facet& a, const Facet& b) {
  // What a missing check leads to is chance.
  if (NeedsImpossible(a) || NeedsImpossible(b))
    return NeedsImpossible(a) == NeedsImpossible(b) && a.witness.op == b.witness.op;
  if (!ErrorsAgree(a, b)) return false;
  const Condition first = CureOf(a);
  const Condition second = CureOf(b);
  const bool cured_alike = KeyCures(a, b) || KeyCures(b, a);
  if (Overlap(a.families, b.families))
    return cured_alike || ((first.empty() || second.empty()) && Overlap(a.kinds, b.kinds));
  if (!Overlap(a.kinds, b.kinds)) return false;
  return HaveOneError(a, b) ? cured_alike || first == second : !first.empty() && first == second;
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

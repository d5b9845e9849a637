#include "harness/triage/grouping.h"

#include <algorithm>

#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxOthers = 32;

}  // namespace

bool AnyMatches(const std::vector<Facet>& facets, const Signature& signature,
                const TraitSet& traits) {
  return std::ranges::any_of(facets, [&](const Facet& f) { return f.Matches(signature, traits); });
}

bool FollowsFrom(const Finding& loose, const std::vector<Facet>& facets) {
  if (!loose.triaged || loose.HasTrigger() ||
      !MayShareCause(loose.signature.kind, Verdict::kMemory))
    return false;
  return std::ranges::any_of(facets, [&](const Facet& facet) {
    const auto is_inside = [&](const Case& c) {
      return facet.trigger.present.any() && facet.trigger.Matches(TraitsOf(c));
    };
    if (!MayShareCause(*facet.kinds.begin(), Verdict::kMemory)) return false;
    if (facet.families.contains(loose.signature.family) && is_inside(loose.minimal)) return true;
    // In a long history, some case lies in every facet.
    return (facet.kinds.contains(Verdict::kMemory) || facet.kinds.contains(Verdict::kCrash)) &&
           loose.history.size() <= 2 &&
           std::ranges::any_of(loose.history, is_inside, &Trial::spelled);
  });
}

void AddFacet(std::vector<Facet>& facets, const Facet& facet) {
  const auto same = std::ranges::find_if(facets, [&](const Facet& other) {
    return other.trigger.present == facet.trigger.present &&
           other.trigger.absent == facet.trigger.absent && other.symptom == facet.symptom &&
           !other.families.empty();
  });
  if (same == facets.end()) return facets.push_back(facet);
  same->kinds.insert(facet.kinds.begin(), facet.kinds.end());
  same->families.insert(facet.families.begin(), facet.families.end());
}

bool ShareCause(const Finding& a, const Finding& b) {
  if (a.backend != b.backend || a.signature.symptom != b.signature.symptom) return false;
  if (a.HasTrigger() != b.HasTrigger()) {
    const Finding& loose = a.HasTrigger() ? b : a;
    const std::vector<Facet>& facets = (a.HasTrigger() ? a : b).facets;
    return AnyMatches(facets, loose.signature, TraitsOf(loose.minimal)) ||
           FollowsFrom(loose, facets);
  }
  if (!a.HasTrigger()) {
    // What follows damage to a process says little of where it shows.
    return a.triaged == b.triaged && a.history.empty() == b.history.empty() &&
           a.signature.kind == b.signature.kind &&
           (a.triaged || a.signature.family == b.signature.family);
  }
  return std::ranges::any_of(a.facets, [&](const Facet& one) {
    return std::ranges::any_of(b.facets,
                               [&](const Facet& other) { return ShareCause(one, other); });
  });
}

void AddTallies(Finding& finding, const Finding& other) {
  finding.count += other.count;
  finding.kinds.insert(other.kinds.begin(), other.kinds.end());
  finding.families.insert(other.families.begin(), other.families.end());
  finding.variants.insert(other.variants.begin(), other.variants.end());
  finding.found_after_seconds = std::min(finding.found_after_seconds, other.found_after_seconds);
}

void Absorb(Finding& finding, const Finding& other) {
  // Wrong values say more than a crash does, and they are the silent kind.
  const auto rank = [](const Finding& f) {
    return std::tuple(!f.HasTrigger(), -f.rate, f.signature.kind != Verdict::kWrongValues,
                      Complexity(f.minimal));
  };
  const bool other_is_better = rank(other) < rank(finding);
  Finding merged = other_is_better ? other : finding;
  const Finding& rest = other_is_better ? finding : other;
  merged.id = finding.id;
  AddTallies(merged, rest);
  for (const Facet& facet : rest.facets) AddFacet(merged.facets, facet);
  if (!merged.triaged && merged.others.size() < kMaxOthers) {
    merged.others.push_back({rest.original, rest.variant});
    merged.others.insert(merged.others.end(), rest.others.begin(), rest.others.end());
  }
  finding = std::move(merged);
}

}  // namespace convfuzz

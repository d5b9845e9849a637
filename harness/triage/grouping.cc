#include "harness/triage/grouping.h"

#include <algorithm>
#include <array>

#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

// What a stray address does depends on what happens to lie there.
bool MayBeAStrayAccess(Verdict kind) {
  return kind == Verdict::kWrongValues || kind == Verdict::kCrash || kind == Verdict::kMemory;
}

// A trigger with the traits that it implies, and without the one that only says where the guard is.
TraitSet Closure(const TraitSet& trigger) {
  static const TraitSet guard = TraitsNamed(std::array<std::string, 1>{"guard=before"});
  TraitSet closure = trigger;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (trigger[i]) closure |= AllTraits()[i].implied;
  }
  return closure & ~guard;
}

}  // namespace

bool Matches(const Finding& finding, const Signature& signature, const TraitSet& traits) {
  return finding.HasTrigger() && finding.kinds.contains(signature.kind) &&
         finding.signature.family == signature.family &&
         finding.signature.symptom == signature.symptom && Includes(traits, finding.trigger.traits);
}

bool ShareCause(const Finding& a, const Finding& b) {
  if (a.backend != b.backend || a.signature.symptom != b.signature.symptom) return false;
  const bool same_kind =
      std::ranges::any_of(a.kinds, [&](Verdict k) { return b.kinds.contains(k); });
  if (!a.HasTrigger() && !b.HasTrigger()) {
    // What follows damage to a process says little of where it shows.
    const bool same_place = a.signature.family == b.signature.family;
    return a.triaged == b.triaged && same_kind && a.history.empty() == b.history.empty() &&
           (same_place || (a.triaged && a.signature.kind != Verdict::kWrongValues));
  }
  if (!a.HasTrigger() || !b.HasTrigger()) {
    const Finding& loose = a.HasTrigger() ? b : a;
    return Matches(a.HasTrigger() ? a : b, loose.signature, TraitsOf(loose.minimal));
  }
  if (a.signature.family != b.signature.family) return false;
  const TraitSet first = Closure(a.trigger.traits);
  const TraitSet second = Closure(b.trigger.traits);
  const bool a_covers_b = Includes(TraitsOf(b.minimal), first);
  const bool b_covers_a = Includes(TraitsOf(a.minimal), second);
  if (!same_kind) {
    return MayBeAStrayAccess(a.signature.kind) && MayBeAStrayAccess(b.signature.kind) &&
           (first == second || (a_covers_b && b_covers_a));
  }
  // A cause that is arithmetic rather than a trait gives overlapping triggers from case to case.
  return a_covers_b || b_covers_a || 2 * (first & second).count() > (first | second).count();
}

void Absorb(Finding& finding, const Finding& other) {
  const bool other_is_better =
      other.HasTrigger() &&
      (!finding.HasTrigger() || (other.signature.kind == finding.signature.kind &&
                                 std::pair(-other.rate, Complexity(other.minimal)) <
                                     std::pair(-finding.rate, Complexity(finding.minimal))));
  Finding merged = other_is_better ? other : finding;
  const Finding& rest = other_is_better ? finding : other;
  merged.id = finding.id;
  merged.known = finding.known;
  merged.count += rest.count;
  merged.kinds.insert(rest.kinds.begin(), rest.kinds.end());
  merged.variants.insert(rest.variants.begin(), rest.variants.end());
  merged.found_after_seconds = std::min(finding.found_after_seconds, other.found_after_seconds);
  if (rest.HasTrigger()) {
    // Only a trait that the other's witness lacks has been shown not to matter.
    TraitSet& traits = merged.trigger.traits;
    const TraitSet kept = Closure(traits) & TraitsOf(rest.minimal);
    traits = kept | (traits & TraitsOf(rest.minimal));
    for (size_t i = 0; i < AllTraits().size(); ++i) {
      if (kept[i]) traits &= ~AllTraits()[i].implied;
    }
    merged.trigger.contrasts.insert(merged.trigger.contrasts.end(), rest.trigger.contrasts.begin(),
                                    rest.trigger.contrasts.end());
    const std::vector<std::string> names = TraitNames(traits);
    std::set<std::string> unshown(names.begin(), names.end());
    std::erase_if(merged.trigger.contrasts,
                  [&](const Contrast& contrast) { return unshown.erase(contrast.trait) == 0; });
  }
  finding = std::move(merged);
}

}  // namespace convfuzz

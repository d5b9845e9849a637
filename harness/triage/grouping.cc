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

template <typename T>
bool Overlap(const std::set<T>& a, const std::set<T>& b) {
  return std::ranges::any_of(a, [&](const T& item) { return b.contains(item); });
}

}  // namespace

bool Matches(const Finding& finding, const Signature& signature, const TraitSet& traits) {
  return finding.HasTrigger() && finding.kinds.contains(signature.kind) &&
         finding.families.contains(signature.family) &&
         finding.signature.symptom == signature.symptom && Includes(traits, finding.trigger.traits);
}

bool TriggersAgree(const TraitSet& a, const Case& a_witness, const TraitSet& b,
                   const Case& b_witness) {
  const TraitSet first = Closure(a);
  const TraitSet second = Closure(b);
  // A cause that is arithmetic rather than a trait gives overlapping triggers from case to case.
  return Includes(TraitsOf(b_witness), first) || Includes(TraitsOf(a_witness), second) ||
         2 * (first & second).count() > (first | second).count();
}

bool ShareCause(const Finding& a, const Finding& b) {
  if (a.backend != b.backend || a.signature.symptom != b.signature.symptom) return false;
  const bool same_kind = Overlap(a.kinds, b.kinds);
  const bool same_place = Overlap(a.families, b.families);
  if (!a.HasTrigger() && !b.HasTrigger()) {
    // What follows damage to a process says little of where it shows.
    return a.triaged == b.triaged && same_kind && a.history.empty() == b.history.empty() &&
           (same_place || a.triaged);
  }
  if (!a.HasTrigger() || !b.HasTrigger()) {
    const Finding& loose = a.HasTrigger() ? b : a;
    return Matches(a.HasTrigger() ? a : b, loose.signature, TraitsOf(loose.minimal));
  }
  if (same_kind && same_place) {
    return TriggersAgree(a.trigger.traits, a.minimal, b.trigger.traits, b.minimal);
  }
  const TraitSet first = Closure(a.trigger.traits);
  const TraitSet second = Closure(b.trigger.traits);
  const bool each_covers_the_other =
      Includes(TraitsOf(b.minimal), first) && Includes(TraitsOf(a.minimal), second);
  if (!same_kind) {
    return MayBeAStrayAccess(a.signature.kind) && MayBeAStrayAccess(b.signature.kind) &&
           same_place && each_covers_the_other;
  }
  return each_covers_the_other || Includes(first, second) || Includes(second, first);
}

void AddTallies(Finding& finding, const Finding& other) {
  finding.count += other.count;
  finding.kinds.insert(other.kinds.begin(), other.kinds.end());
  finding.families.insert(other.families.begin(), other.families.end());
  finding.variants.insert(other.variants.begin(), other.variants.end());
  finding.found_after_seconds = std::min(finding.found_after_seconds, other.found_after_seconds);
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
  AddTallies(merged, rest);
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

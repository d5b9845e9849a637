#include "harness/triage/facet.h"

#include <algorithm>
#include <ranges>

namespace convfuzz {
namespace {

// One fewer will do for an error with a name.
constexpr size_t kFamiliesOfSharedCode = 3;
// One generated case in sixteen.
constexpr double kDistinctiveBits = 4;

const TraitSet& ArgumentTraits() {
  static const TraitSet traits = [] {
    TraitSet found;
    for (size_t i = 0; i < AllTraits().size(); ++i)
      found[i] = AllTraits()[i].name.starts_with("invalid=");
    return found;
  }();
  return traits;
}

// `mine` and `theirs` are lists of what is allowed, which only count for those that `apply`.
void Unite(std::set<std::string>& mine, bool mine_apply, const std::set<std::string>& theirs,
           bool theirs_apply) {
  if (!theirs_apply) return;
  if (theirs.empty() || (mine_apply && mine.empty())) return mine.clear();
  mine.insert(theirs.begin(), theirs.end());
}

}  // namespace

bool AnyNamesASlip(const std::set<std::string>& marks) {
  return std::ranges::any_of(marks, [](const std::string& mark) { return NamesASlip(mark); });
}

void Facet::RecordClue(const std::string& stored) {
  if (kinds == std::set{Verdict::kWrongValues}) {
    for (const auto mark : std::views::split(stored, std::string_view("; or ")))
      instead.emplace(mark.begin(), mark.end());
  } else if (!stored.empty() &&
             (kinds == std::set{Verdict::kMemory} ||
              (kinds == std::set{Verdict::kCrash} && stored.starts_with("Assertion ")))) {
    deaths = {Symptom(stored)};
  } else if (stored.contains(".so")) {
    clue = stored;
  }
}

TraitSet InvalidArgumentsOf(const Case& c) {
  return c.IsInvalid() ? TraitsOf(c) & ArgumentTraits() : TraitSet();
}

bool MayLackOneCheck(const Case& a, const Case& b, bool is_one_family) {
  if (!a.IsInvalid() && !b.IsInvalid()) return true;
  static const TraitSet ways = ArgumentTraits() | TraitsNamed(std::array<std::string, 2>{
                                                      "invalid_enormous", "invalid_length"});
  return (TraitsOf(a) & ways) == (TraitsOf(b) & ways) &&
         (is_one_family || IsQuantized(a.dtype) == IsQuantized(b.dtype));
}

bool Facet::HasFamily(const std::string& family) const {
  return families.empty() || any_family || families.contains(family);
}

bool Facet::Has(const Signature& signature) const {
  return kinds.contains(signature.kind) && HasFamily(signature.family) &&
         (symptom.empty() || symptom == signature.symptom);
}

bool Facet::Fits(const Failure& failure) const {
  if (!Has(failure.signature) || !MayLackItsCheck(failure)) return false;
  // What a missing check leads to is chance.
  if (IsDeath(failure.signature.kind))
    return deaths.empty() || deaths.contains(failure.Death()) || NeedsImpossible();
  const Diagnosis& diagnosis = failure.diagnosis;
  return !IsWrongOutput(failure.signature.kind) ||
         ((instead.empty() || Overlap(instead, diagnosis.instead.fitting)) &&
          std::ranges::includes(diagnosis.where.fitting, where));
}

bool Facet::MayLackItsCheck(const Failure& failure) const {
  return !witness.IsInvalid() ||
         MayLackOneCheck(witness, failure.spelled, families.contains(failure.signature.family));
}

bool Facet::HasOwnError() const { return !symptom.empty() || AnyNamesASlip(instead); }

bool Facet::NeedsImpossible() const {
  static const TraitSet impossible = TraitsNamed(std::array<std::string, 1>{"impossible"});
  return Includes(trigger.traits.present, impossible) && symptom.empty() &&
         !kinds.contains(Verdict::kHang);
}

bool Facet::Resembles(const Failure& failure) const {
  Failure here = failure;
  here.signature.family = families.empty() ? "" : *families.begin();
  const Marks& marks = failure.diagnosis.instead;
  if (!Fits(here)) return false;
  if (HasOwnError()) return instead.empty() || Overlap(instead, marks.telling);
  const Condition cure{{Essential()}, trigger.bounds};
  if (failure.Death().starts_with("Assertion ")) return true;
  const bool same_frame =
      failure.signature.kind != Verdict::kCrash || CrashFrame(failure.log) == clue;
  return same_frame && !AnyNamesASlip(marks.telling) && cure.Surprise() >= kDistinctiveBits;
}

bool Facet::IsDistinctive() const {
  const bool admits_any_values = kinds.contains(Verdict::kWrongValues) && !AnyNamesASlip(instead);
  return !trigger.empty() && (!admits_any_values || trigger.Surprise() >= kDistinctiveBits);
}

void Facet::Admit(const Failure& failure) {
  const Verdict kind = failure.signature.kind;
  const TraitSet traits = TraitsOf(failure.spelled);
  const Diagnosis& diagnosis = failure.diagnosis;
  Facet own{.kinds = {kind}, .families = {failure.signature.family}, .trigger = trigger};
  own.trigger.Admit(failure.spelled, traits);
  own.core = core & traits;
  own.cures = cures & traits;
  own.merged = 0;
  if (IsDeath(kind)) own.deaths = {failure.Death()};
  if (Overlap(instead, diagnosis.instead.fitting)) own.instead = instead;
  if (kinds.contains(kind)) own.where = diagnosis.where.fitting;
  Admit(own);
}

void Facet::Admit(const Facet& other) {
  const auto any = [](const Facet& facet, bool (*is)(Verdict)) {
    return std::ranges::any_of(facet.kinds, is);
  };
  Unite(instead, any(*this, IsWrongOutput), other.instead, any(other, IsWrongOutput));
  Unite(deaths, any(*this, IsDeath), other.deaths, any(other, IsDeath));
  if (!any(*this, IsWrongOutput)) where = other.where;
  if (any(other, IsWrongOutput))
    std::erase_if(where, [&](const std::string& place) { return !other.where.contains(place); });
  kinds.insert(other.kinds.begin(), other.kinds.end());
  Unite(families, true, other.families, true);
  trigger.Admit(other.trigger);
  core = WithImplied(core) & WithImplied(other.core);
  cures &= other.cures;
  merged += other.merged;
  any_family =
      families.size() + (HasOwnError() ? 1 : 0) >= kFamiliesOfSharedCode && IsDistinctive();
}

}  // namespace convfuzz

#include "harness/triage/attribution.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/triage/cure.h"

namespace convfuzz {
namespace {

constexpr size_t kMostTriggersTakenOut = 4;
constexpr int kMostRemnantsTried = 2;

// The causes that could each have made these values wrong. If there are several, their errors mix.
std::vector<const Cause*> Contributors(const Failure& failure, const TraitSet& traits,
                                       const Causes& causes) {
  std::vector<const Cause*> found;
  for (const Cause& cause : causes) {
    // A broken relation shows only among values that are right.
    const bool is_relation = std::ranges::any_of(
        cause.facet.instead, [](auto& mark) { return mark.contains("other bits"); });
    if (!is_relation && failure.signature.kind == Verdict::kWrongValues &&
        cause.facet.Has(failure.signature) && !cause.facet.trigger.empty() &&
        cause.facet.trigger.Holds(failure.spelled, traits) &&
        std::ranges::count(found, cause.id, &Cause::id) == 0) {
      found.push_back(&cause);
    }
  }
  return found;
}

bool IsRelated(const Signature& a, const Signature& b) {
  return MayShareCause(a.kind, b.kind) && a.symptom == b.symptom;
}

// What is left of a facet's trigger for a failure that may be a further one of its own, if it may.
std::optional<Condition> Remnant(const Facet& facet, const Failure& failure,
                                 const TraitSet& traits) {
  const Signature& signature = failure.signature;
  if (!facet.MayLackItsCheck(failure)) return std::nullopt;
  if (facet.NeedsImpossible()) {
    if (failure.spelled.op != facet.witness.op || HasAnswer(failure.spelled) ||
        (!IsDeath(signature.kind) && signature.kind != Verdict::kAcceptedInvalid)) {
      return std::nullopt;
    }
  } else if (!Includes(traits, facet.Essential()) ||
             !IsRelated(signature, {*facet.kinds.begin(), "", facet.symptom})) {
    return std::nullopt;
  } else if (!facet.families.contains(signature.family)) {
    if (!facet.Resembles(failure)) return std::nullopt;
  } else {
    const Marks& instead = failure.diagnosis.instead;
    const bool agrees = facet.HasOwnError()
                            ? facet.kinds.contains(signature.kind) &&
                                  (facet.instead.empty() || Overlap(facet.instead, instead.telling))
                            : !AnyNamesASlip(instead.telling);
    if (!agrees) return std::nullopt;
  }
  Condition remnant = facet.trigger;
  remnant.Admit(failure.spelled, traits);
  return remnant;
}

class Attributor {
 public:
  Attributor(const Causes& causes, const Checker& checker, Runner& runner)
      : causes_(causes), checker_(checker), runner_(runner) {}

  Attribution Explain(const Failure& failure, size_t cures) {
    const TraitSet traits = TraitsOf(failure.spelled);
    for (const bool known : {true, false}) {
      for (const Cause& cause : causes_) {
        if (cause.known == known && cause.facet.Covers(failure, traits))
          return TakeOut(failure, cause, cures);
      }
    }
    if (const auto several = Contributors(failure, traits, causes_); several.size() > 1)
      return Unmix(failure, several);
    int tried = 0;
    for (const Cause& cause : causes_) {
      if (cause.known || !taken_out_.empty()) continue;
      const std::optional<Condition> remnant = Remnant(cause.facet, failure, traits);
      if (!remnant) continue;
      if (EveryCurePasses(failure, *remnant, cures)) return {&cause, true, true};
      if (++tried == kMostRemnantsTried) break;
    }
    return {.unexplained = failure};
  }

 private:
  // Each must be explained without the others, or pass.
  Attribution Unmix(const Failure& failure, const std::vector<const Cause*>& several) {
    const Cause* owner = several[0];
    for (const Cause* cause : std::span(several).first(std::min<size_t>(several.size(), 3))) {
      Attribution found = TakeOut(failure, *cause, 1);
      if (found.unexplained) return found;
      if (!cause->known) owner = cause;
    }
    return {owner};
  }

  std::vector<Outcome> RunCures(const Failure& failure, const Condition& trigger, size_t count) {
    std::vector<const Condition*> others;
    for (const Cause& other : causes_) {
      if (other.facet.HasFamily(failure.signature.family)) others.push_back(&other.facet.trigger);
    }
    const std::vector<Case> cures = CuresOf(failure.spelled, trigger, count, taken_out_, others);
    return checker_.Check(cures, failure.variant, runner_, false);
  }

  // To widen a facet takes more than to lie in one: a cure that still fails may show the true
  // cause.
  bool EveryCurePasses(const Failure& failure, const Condition& trigger, size_t count) {
    const std::vector<Outcome> cures = RunCures(failure, trigger, count);
    return std::ranges::any_of(cures, IsRight, &Outcome::verdict) &&
           std::ranges::none_of(cures, IsFailure, &Outcome::verdict);
  }

  Attribution TakeOut(const Failure& failure, const Cause& cause, size_t count) {
    if (taken_out_.size() == kMostTriggersTakenOut) return {&cause};
    const std::vector<Outcome> cures = RunCures(failure, cause.facet.trigger, count);
    taken_out_.push_back(&cause.facet.trigger);
    Attribution found = Judge(failure, cause, cures);
    taken_out_.pop_back();
    return found;
  }

  Attribution Judge(const Failure& failure, const Cause& cause, const std::vector<Outcome>& cures) {
    bool cured = false;
    std::optional<Attribution> by_another;
    std::optional<Attribution> stranger;
    for (const Outcome& outcome : cures) {
      cured |= IsRight(outcome.verdict);
      if (!IsFailure(outcome.verdict)) continue;
      const Failure still = Failure::Of(outcome, failure.variant);
      Attribution found = Explain(still, 1);
      if (found.cause != nullptr) {
        by_another = {IsRelated(still.signature, failure.signature) && !found.cause->known
                          ? found.cause
                          : &cause,
                      found.verified};
      } else if (IsRelated(found.unexplained->signature, failure.signature)) {
        return found;
      } else {
        stranger = std::move(found);
      }
    }
    if (cured) return {&cause, true};
    return by_another.value_or(stranger.value_or(Attribution{&cause}));
  }

  const Causes& causes_;
  const Checker& checker_;
  Runner& runner_;
  std::vector<const Condition*> taken_out_;
};

}  // namespace

Attribution Attribute(const Failure& failure, const Causes& causes, const Checker& checker,
                      Runner& runner, size_t cures) {
  return Attributor(causes, checker, runner).Explain(failure, cures);
}

bool SeemsExplained(const Failure& failure, const Causes& causes) {
  const TraitSet traits = TraitsOf(failure.spelled);
  return std::ranges::any_of(causes,
                             [&](auto& cause) { return cause.facet.Covers(failure, traits); }) ||
         Contributors(failure, traits, causes).size() > 1;
}

}  // namespace convfuzz

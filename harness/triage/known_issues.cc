#include "harness/triage/known_issues.h"

#include <fnmatch.h>

#include <algorithm>

#include "harness/triage/grouping.h"

namespace convfuzz {
namespace {

bool HasSignature(const KnownIssue& issue, const Signature& signature) {
  return issue.kinds.contains(signature.kind) &&
         (issue.families.empty() || issue.families.contains(signature.family)) &&
         (issue.symptom.empty() || issue.symptom == signature.symptom);
}

// It stands for failures that do not repeat alone, which only triage can tell from others.
bool HasNoTrigger(const KnownIssue& issue) {
  return issue.flaky && (issue.trigger.present | issue.trigger.absent).none();
}

}  // namespace

KnownIssue KnownIssue::Of(const Finding& finding) {
  return {.id = finding.id,
          .backend = finding.backend,
          .kinds = finding.kinds,
          .families = finding.families,
          .symptom = finding.signature.symptom,
          .trigger = {finding.HasTrigger() ? finding.trigger.traits : TraitSet()},
          .witness = finding.minimal,
          .reason = finding.instead.empty() ? finding.reason : finding.instead,
          .flaky = finding.rate < 1 || !finding.history.empty()};
}

bool KnownIssue::AppliesTo(const Description& description) const {
  return backend == description.name &&
         (versions.empty() || std::ranges::any_of(versions, [&](const std::string& pattern) {
            return fnmatch(pattern.c_str(), description.version.c_str(), 0) == 0;
          }));
}

bool KnownIssue::Matches(const Signature& signature, const TraitSet& traits) const {
  return HasSignature(*this, signature) && !HasNoTrigger(*this) && trigger.Matches(traits);
}

bool KnownIssue::Covers(const Finding& finding) const {
  if (!HasSignature(*this, finding.signature)) return false;
  if (HasNoTrigger(*this)) return !finding.HasTrigger() || finding.rate < 1;
  const TraitSet traits = TraitsOf(finding.minimal);
  if (trigger.Matches(traits)) return true;
  return finding.HasTrigger() && (traits & trigger.absent).none() &&
         TriggersAgree(finding.trigger.traits, finding.minimal, trigger.present, witness);
}

}  // namespace convfuzz

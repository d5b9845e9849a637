#include "harness/triage/known_issues.h"

#include <fnmatch.h>

#include <algorithm>

#include "harness/triage/grouping.h"

namespace convfuzz {
namespace {

// It stands for failures that do not repeat alone, which only triage can tell from others.
bool HasNoTrigger(const KnownIssue& issue) {
  const TraitPattern& trigger = issue.facets[0].trigger;
  return issue.flaky && (trigger.present | trigger.absent).none();
}

}  // namespace

KnownIssue KnownIssue::Of(const Finding& finding) {
  const Facet loose{
      finding.kinds, finding.families, finding.signature.symptom, {}, finding.minimal};
  return {.id = finding.id,
          .backend = finding.backend,
          .facets = finding.HasTrigger() ? finding.facets : std::vector{loose},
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
  return !HasNoTrigger(*this) && AnyMatches(facets, signature, traits);
}

bool KnownIssue::Covers(const Finding& finding) const {
  if (HasNoTrigger(*this)) {
    return facets[0].Has(finding.signature) && finding.triaged &&
           (!finding.HasTrigger() || finding.rate < 1);
  }
  if (FollowsFrom(finding, facets)) return true;
  const TraitSet traits = TraitsOf(finding.minimal);
  return std::ranges::any_of(facets, [&](const Facet& facet) {
    if (!facet.Has(finding.signature) || (traits & facet.trigger.absent).any()) return false;
    return facet.trigger.Matches(traits) ||
           (!finding.facets.empty() && ShareCause(facet, finding.facets[0]));
  });
}

}  // namespace convfuzz

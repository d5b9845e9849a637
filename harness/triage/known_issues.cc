#include "harness/triage/known_issues.h"

#include <fnmatch.h>

#include <algorithm>

#include "harness/triage/grouping.h"

namespace convfuzz {
namespace {

constexpr size_t kExamplesPerIssue = 32;
constexpr size_t kEndingsOfChance = 3;

// With no trigger, a finding has only the error of its own case to go by.
Facet LooseFacet(const Finding& finding) {
  Facet facet = finding.BareFacet();
  facet.families = finding.families;
  if (finding.signature.kind == Verdict::kWrongValues) facet.RecordClue(finding.instead);
  // Damage to the heap ends a process in many ways, and wherever it happens to be.
  if (finding.rate == 0) facet.deaths.clear();
  if (finding.rate == 0 && finding.signature.kind == Verdict::kCrash) facet.families.clear();
  return facet;
}

// How a stray access ends a process is chance, and alike for all of a cause's triggers.
void PoolDeaths(Facet& facet, const std::vector<Facet>& all) {
  if (std::ranges::none_of(facet.kinds, IsDeath) || facet.deaths.empty()) return;
  for (const Facet& other : all) {
    if (!Overlap(facet.families, other.families)) continue;
    std::ranges::copy_if(other.kinds, std::inserter(facet.kinds, facet.kinds.end()), IsDeath);
    facet.deaths.insert(other.deaths.begin(), other.deaths.end());
  }
  if (facet.deaths.size() + facet.kinds.count(Verdict::kWrongValues) >= kEndingsOfChance)
    facet.deaths.clear();
}

bool IsSameCase(Case a, Case b) {
  a.found_on = b.found_on = std::nullopt;
  return a == b;
}

}  // namespace

KnownIssue KnownIssue::Of(const Finding& finding) {
  KnownIssue issue{
      .id = finding.id,
      .backend = finding.backend,
      .facets = finding.HasTrigger() ? finding.facets : std::vector{LooseFacet(finding)},
      .reason =
          finding.instead.empty() || !finding.replaces.empty() ? finding.reason : finding.instead,
      .flaky = finding.rate < 1 || !finding.history.empty(),
      .hardware = finding.hardware,
      .replaces = finding.replaces,
      .closed = finding.signature == kLostSupport || finding.absence == Absence::kDeclined ||
                !finding.triaged};
  for (Facet& facet : issue.facets) {
    PoolDeaths(facet, finding.facets);
    if (facet.any_family) facet.families.clear();
  }
  // Outside its triggers, a failure is new in any case.
  std::vector<Example> inside =
      issue.closed || issue.flaky ? std::vector<Example>{} : finding.examples;
  std::erase_if(inside, [&](const Example& example) {
    return std::ranges::none_of(issue.facets,
                                [&](auto& facet) { return facet.trigger.Holds(example.spelled); });
  });
  // An even spread, since each facet has added its own.
  const size_t count = std::min(inside.size(), kExamplesPerIssue);
  for (size_t i = 0; i < count; ++i) issue.examples.push_back(inside[i * inside.size() / count]);
  return issue;
}

bool KnownIssue::AppliesTo(const Description& description) const {
  return backend == description.name &&
         (versions.empty() || std::ranges::any_of(versions, [&](const std::string& pattern) {
            return fnmatch(pattern.c_str(), description.version.c_str(), 0) == 0;
          }));
}

bool KnownIssue::Records(const Finding& finding) const {
  const KnownIssue accepted = Of(finding);
  const auto is_same = [](const Facet& a, const Facet& b) {
    return IsSameCase(a.witness, b.witness) && a.kinds == b.kinds && a.symptom == b.symptom &&
           a.instead == b.instead && a.deaths == b.deaths && a.where == b.where &&
           a.trigger == b.trigger && a.families == b.families;
  };
  return backend == finding.backend && replaces == finding.replaces &&
         (!closed || accepted.closed) && std::ranges::equal(facets, accepted.facets, is_same);
}

bool KnownIssue::CoversLoose(const Finding& finding) const {
  if (closed || !finding.triaged || finding.signature == kLostSupport) return false;
  if (!HasNoTrigger()) return FollowsFrom(finding, facets);
  const Facet& recorded = facets[0];
  const Facet own = LooseFacet(finding);
  const auto fits = [](const auto& then, const auto& now) {
    return then.empty() || Overlap(then, now);
  };
  return (!finding.HasTrigger() || finding.rate < 1) && recorded.Has(finding.signature) &&
         (finding.rate == 0 ||
          (fits(recorded.instead, own.instead) && fits(recorded.deaths, own.deaths)));
}

bool KnownIssue::MayAlter(const Case& c) const {
  return !closed && !HasNoTrigger() && std::ranges::any_of(facets, [&](const Facet& facet) {
    return facet.kinds.contains(Verdict::kWrongValues) && facet.trigger.Holds(c);
  });
}

std::vector<KnownIssue> IssuesFor(std::span<const KnownIssue> issues, const Description& backend) {
  std::vector<KnownIssue> own;
  std::set<std::string> replaced;
  for (const KnownIssue& issue : issues) {
    if (issue.AppliesTo(backend)) replaced.insert(own.emplace_back(issue).replaces);
  }
  std::erase_if(own, [&](const KnownIssue& issue) { return replaced.contains(issue.id); });
  return own;
}

Causes CausesOf(std::span<const KnownIssue> issues) {
  Causes causes;
  for (const KnownIssue& issue : issues) {
    if (issue.closed || issue.HasNoTrigger()) continue;
    for (const Facet& facet : issue.facets) causes.push_back({issue.id, facet, true});
  }
  return causes;
}

}  // namespace convfuzz

#include "harness/triage/ledger.h"

#include <algorithm>

#include "harness/triage/grouping.h"

namespace convfuzz {

namespace {

auto SharesCauseWith(const Finding& one) {
  return [&one](const Finding& other) {
    return &other != &one && !other.known && !other.fixed && ShareCause(other, one);
  };
}

}  // namespace

Causes Ledger::CausesOn(const std::string& backend) const {
  Causes causes;
  for (const KnownIssue& issue : excuses_) {
    if (issue.backend == backend)
      std::ranges::move(CausesOf({&issue, 1}), std::back_inserter(causes));
  }
  for (const Finding& finding : findings_) {
    if (finding.backend != backend || finding.known || finding.fixed) continue;
    for (const Facet& facet : finding.facets) causes.push_back({finding.id, facet});
  }
  return causes;
}

const Finding& Ledger::Count(const Description& backend, const Failure& failure,
                             const Attribution& attribution) {
  const Cause& cause = *attribution.cause;
  Finding seen = Finding::Untriaged(failure, backend);
  seen.unverified = attribution.verified ? 0 : 1;
  if (cause.known) {
    seen.id = cause.id;
    seen.known = true;
    seen.trigger.condition = cause.facet.trigger;
    return AddKnown(std::move(seen));
  }
  Finding& owner = *Find(cause.id);
  seen.found_after_seconds = owner.found_after_seconds;
  AddTallies(owner, seen);
  // Another job may have joined that facet to others meanwhile.
  const auto facet = std::ranges::find_if(owner.facets, [&](const Facet& own) {
    return own.trigger.Contains(cause.facet.trigger) && Overlap(own.families, cause.facet.families);
  });
  if (attribution.widens && facet != owner.facets.end()) {
    facet->Admit(failure);
    JoinFacets(owner);
    return Regroup(owner);
  }
  return owner;
}

void Ledger::ExcuseIfLoose(Finding& finding) const {
  for (const KnownIssue& issue : excuses_) {
    if (finding.known || finding.fixed || issue.backend != finding.backend ||
        !issue.CoversLoose(finding))
      continue;
    finding.id = issue.id;
    finding.known = true;
    finding.unverified = finding.count;
  }
}

// A known finding's trigger is the user's, so only its tallies grow.
Finding& Ledger::AddKnown(Finding finding) {
  const auto same = std::ranges::find_if(
      findings_, [&](const Finding& other) { return other.known && other.id == finding.id; });
  if (same == findings_.end()) {
    // Only runs with different known issues, when merged, can have a new finding with this id.
    if (Finding* namesake = Find(finding.id)) namesake->id += "-new";
    return findings_.emplace_back(std::move(finding));
  }
  const auto worth = [](const Finding& f) {
    return std::pair(f.triaged, !f.reproducer.files.empty());
  };
  if (worth(finding) > worth(*same)) std::swap(*same, finding);
  AddTallies(*same, finding);
  return *same;
}

void Ledger::Restore(Finding finding) {
  ExcuseIfLoose(finding);
  finding.known ? AddKnown(std::move(finding)) : Insert(std::move(finding));
}

Finding& Ledger::Insert(Finding finding) {
  const std::string wanted = finding.id;
  const auto is_taken = [&](const std::string& id) {
    return Find(id) != nullptr || std::ranges::count(excuses_, id, &KnownIssue::id) > 0;
  };
  for (int n = 2; is_taken(finding.id); ++n) finding.id = wanted + "-" + std::to_string(n);
  return findings_.emplace_back(std::move(finding));
}

const Finding& Ledger::Add(Finding finding) {
  ExcuseIfLoose(finding);
  if (finding.known) return AddKnown(std::move(finding));
  if (finding.fixed) {
    const Finding* same = Find(finding.id);
    return same != nullptr ? *same : Insert(std::move(finding));
  }
  const auto first = std::ranges::find_if(findings_, SharesCauseWith(finding));
  if (first == findings_.end()) return Insert(std::move(finding));
  Absorb(*first, finding);
  return Regroup(*first);
}

// What a finding has just gained can tie it to findings that were apart.
Finding& Ledger::Regroup(Finding& grown) {
  const auto next = std::ranges::find_if(findings_, SharesCauseWith(grown));
  if (next == findings_.end()) return grown;
  Absorb(grown, *next);
  const std::string& id = absorbed_by_[next->id] = grown.id;
  findings_.erase(next);
  return Regroup(*Find(id));
}

std::string Ledger::CurrentId(std::string id) const {
  while (absorbed_by_.contains(id)) id = absorbed_by_.at(id);
  return id;
}

Finding* Ledger::Find(const std::string& id) {
  const auto found = std::ranges::find(findings_, CurrentId(id), &Finding::id);
  return found == findings_.end() ? nullptr : &*found;
}

}  // namespace convfuzz

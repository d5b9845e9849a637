#include "harness/triage/ledger.h"

#include <algorithm>

#include "harness/triage/grouping.h"

namespace convfuzz {
namespace {

auto IsOwnerOf(const std::string& backend, const Signature& signature, const TraitSet& traits) {
  return [&](const Finding& finding) {
    return finding.backend == backend && !finding.known && !finding.fixed &&
           AnyMatches(finding.facets, signature, traits);
  };
}

Finding AsKnown(Finding finding, const KnownIssue& issue) {
  finding.id = issue.id;
  finding.known = true;
  if (!finding.triaged) {
    const auto facet = std::ranges::find_if(issue.facets, [&](const Facet& f) {
      return f.Matches(finding.signature, TraitsOf(finding.minimal));
    });
    finding.trigger.traits = facet->trigger.present;
  }
  return finding;
}

}  // namespace

const KnownIssue* Ledger::FindExcuse(const std::string& backend, const Signature& signature,
                                     const TraitSet& traits) const {
  const auto found = std::ranges::find_if(excuses_, [&](const KnownIssue& issue) {
    return issue.backend == backend && issue.Matches(signature, traits);
  });
  return found == excuses_.end() ? nullptr : &*found;
}

KnownIssue* Ledger::FindCover(const Finding& finding) {
  const auto found = std::ranges::find_if(excuses_, [&](const KnownIssue& issue) {
    return issue.backend == finding.backend && issue.Covers(finding);
  });
  return found == excuses_.end() ? nullptr : &*found;
}

bool Ledger::Accounts(const std::string& backend, const Signature& signature,
                      const TraitSet& traits) const {
  return FindExcuse(backend, signature, traits) != nullptr ||
         std::ranges::any_of(findings_, IsOwnerOf(backend, signature, traits));
}

const Finding* Ledger::Count(const Description& backend, const Failure& failure) {
  const TraitSet traits = TraitsOf(failure.spelled);
  if (const KnownIssue* issue = FindExcuse(backend.name, failure.signature, traits)) {
    return &AddKnown(AsKnown(Finding::Untriaged(failure, backend), *issue));
  }
  const auto owner =
      std::ranges::find_if(findings_, IsOwnerOf(backend.name, failure.signature, traits));
  if (owner == findings_.end()) return nullptr;
  ++owner->count;
  owner->variants.insert(failure.variant.options);
  return &*owner;
}

// A known finding's trigger is the user's, so only its tallies grow.
Finding& Ledger::AddKnown(Finding finding) {
  const auto same = std::ranges::find_if(
      findings_, [&](const Finding& other) { return other.known && other.id == finding.id; });
  if (same == findings_.end()) {
    if (Finding* namesake = Find(finding.id)) namesake->id += "-new";
    return findings_.emplace_back(std::move(finding));
  }
  if (finding.triaged && !same->triaged) std::swap(*same, finding);
  AddTallies(*same, finding);
  return *same;
}

void Ledger::Restore(Finding finding) {
  const KnownIssue* issue = finding.fixed ? nullptr : FindCover(finding);
  finding.known = false;
  issue != nullptr ? AddKnown(AsKnown(std::move(finding), *issue)) : Insert(std::move(finding));
}

Finding& Ledger::Insert(Finding finding) {
  const std::string wanted = finding.id;
  for (int n = 2; Find(finding.id) != nullptr; ++n) finding.id = wanted + "-" + std::to_string(n);
  return findings_.emplace_back(std::move(finding));
}

const Finding& Ledger::Add(Finding finding) {
  if (finding.known) return AddKnown(std::move(finding));
  if (finding.fixed) {
    const Finding* same = Find(finding.id);
    return same != nullptr ? *same : Insert(std::move(finding));
  }
  if (KnownIssue* issue = FindCover(finding)) {
    // For the rest of the run, this face of it needs no triage either.
    for (const Facet& facet : finding.facets) issue->facets.push_back(facet);
    return AddKnown(AsKnown(std::move(finding), *issue));
  }
  const auto shares_cause_with = [](const Finding& one) {
    return [&one](const Finding& other) {
      return &other != &one && !other.known && !other.fixed && ShareCause(other, one);
    };
  };
  const auto first = std::ranges::find_if(findings_, shares_cause_with(finding));
  if (first == findings_.end()) return Insert(std::move(finding));
  Absorb(*first, finding);
  // What it has just gained can tie it to findings that were apart.
  const std::string id = first->id;
  for (;;) {
    Finding& grown = *Find(id);
    const auto next = std::ranges::find_if(findings_, shares_cause_with(grown));
    if (next == findings_.end()) return grown;
    Absorb(grown, *next);
    absorbed_by_[next->id] = id;
    findings_.erase(next);
  }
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

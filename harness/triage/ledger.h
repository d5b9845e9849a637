// A run's findings, one per cause, with the known issues that excuse some of them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/triage/known_issues.h"

namespace convfuzz {

// Not thread-safe. A pointer or reference into it lasts until its next change.
class Ledger {
 public:
  // Makes the failures that match `issue` known. It must apply to this version of its backend.
  void Excuse(KnownIssue issue) { excuses_.push_back(std::move(issue)); }

  // Counts a failure towards the finding or known issue that it belongs to, if there is one.
  const Finding* Count(const Description& backend, const Failure& failure);
  bool Accounts(const std::string& backend, const Signature& signature,
                const TraitSet& traits) const;

  // Adds `finding`, or merges it into those that share its cause. Returns the one that holds it.
  const Finding& Add(Finding finding);

  // Adds a finding that an earlier sitting of this run has already grouped. Whether it is known
  // is decided afresh.
  void Restore(Finding finding);

  // The id of the finding that has absorbed this one, or else `id` itself.
  std::string CurrentId(std::string id) const;
  Finding* Find(const std::string& id);
  const std::vector<Finding>& findings() const { return findings_; }
  const std::vector<KnownIssue>& excuses() const { return excuses_; }

 private:
  const KnownIssue* FindExcuse(const std::string& backend, const Signature& signature,
                               const TraitSet& traits) const;
  KnownIssue* FindCover(const Finding& finding);
  Finding& AddKnown(Finding finding);
  Finding& Insert(Finding finding);

  std::vector<KnownIssue> excuses_;
  std::vector<Finding> findings_;
  std::map<std::string, std::string> absorbed_by_;
};

}  // namespace convfuzz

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
  // Lets `issue` explain failures. It must apply to this version of its backend.
  void Excuse(KnownIssue issue) { excuses_.push_back(std::move(issue)); }

  // All that may explain a failure on this backend.
  Causes CausesOn(const std::string& backend) const;

  // Counts a failure towards the cause that it was found to have, and returns that finding.
  const Finding& Count(const Description& backend, const Failure& failure,
                       const Attribution& attribution);

  // Adds `finding`, or merges it into those that share its cause. Returns the one that holds it.
  const Finding& Add(Finding finding);

  // Adds a finding that an earlier run has already grouped.
  void Restore(Finding finding);

  // The id of the finding that has absorbed this one, or else `id` itself.
  std::string CurrentId(std::string id) const;
  Finding* Find(const std::string& id);
  const std::vector<Finding>& findings() const { return findings_; }

 private:
  // Marks a finding that does not repeat alone as known, if an issue explains it.
  void ExcuseIfLoose(Finding& finding) const;
  Finding& AddKnown(Finding finding);
  Finding& Regroup(Finding& grown);
  Finding& Insert(Finding finding);

  std::vector<KnownIssue> excuses_;
  std::vector<Finding> findings_;
  std::map<std::string, std::string> absorbed_by_;
};

}  // namespace convfuzz

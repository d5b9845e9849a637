// The test of cause. A failure belongs to a finding or a known issue if its error fits what was
// recorded, and taking the trigger out cures it. docs/triage.md gives the reasons.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/run/budget.h"
#include "harness/triage/facet.h"

namespace convfuzz {

// One facet of a finding or of a known issue.
struct Cause {
  std::string id;
  Facet facet;
  // What a user has accepted never grows. What this run has found grows with what it measures.
  bool known = false;
};
using Causes = std::vector<Cause>;

struct Attribution {
  const Cause* cause = nullptr;
  // Or else no trigger could be taken out, or several causes mixed their errors.
  bool verified = false;
  // The failure is of that cause, yet lies outside its facet as recorded so far.
  bool widens = false;
  // With no cause: the failure that is new. If the case lay in a trigger, this may be its cure.
  std::optional<Failure> unexplained;
};

// Runs up to `cures` cases on the failure's variant, and more if those fail too.
Attribution Attribute(const Failure& failure, const Causes& causes, const Checker& checker,
                      Runner& runner, size_t cures);

// How many cures a failure on this backend is worth.
inline size_t CuresFor(const Budget& budget) { return budget.Runs(1, 1, 3); }

// Whether the failure looks explained, without running anything.
bool SeemsExplained(const Failure& failure, const Causes& causes);

}  // namespace convfuzz

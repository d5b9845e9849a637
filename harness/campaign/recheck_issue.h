// Asks whether a known issue is still as it was accepted.
#pragma once

#include <optional>
#include <vector>

#include "harness/campaign/rerun.h"

namespace convfuzz {

struct IssueReport {
  KnownCheck check;
  // The issue's own if it is present; a new one if it has returned or changed.
  std::optional<Finding> finding;
  std::vector<Failure> strangers;  // Of its cases, and not as it describes.
};

// Replays its witnesses. The report comes with what earlier nights knew of the issue.
void RecheckWitnesses(const KnownIssue& issue, IssueReport& report, Rerunner& rerunner);

struct ExampleRules {
  // The backend's other issues that were not present tonight, and so may have changed a checksum.
  std::vector<const KnownIssue*> absent;
  Causes others;               // Of all its other issues.
  bool holds_support = false;  // To decline an example is a change too.
};

// Replays its examples, once every issue's witnesses have been.
void RecheckExamples(const KnownIssue& issue, const ExampleRules& rules, IssueReport& report,
                     Rerunner& rerunner);

}  // namespace convfuzz

// Asks whether a known issue is still as it was accepted.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/campaign/rerun.h"

namespace convfuzz {

struct IssueReport {
  KnownCheck check;
  // The issue's own if it is present; a new one if it has returned or changed.
  std::optional<Finding> finding;
  std::vector<Failure> strangers;  // Of its cases, and not as it describes.
};

// Replays its witnesses and its examples. `check` comes with what earlier nights knew of it. `all`
// are the issues that apply to the backend.
IssueReport RecheckIssue(const KnownIssue& issue, KnownCheck check, std::span<const KnownIssue> all,
                         Rerunner& rerunner);

}  // namespace convfuzz

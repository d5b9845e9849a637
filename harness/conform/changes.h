// What broke and what was fixed between two runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

enum class ChangeKind : uint8_t {
  kNewlyFailing,
  kNewlyUnsupported,
  kNewlyFallingBack,
  kNewlyFailingButKnown,
  kFixed,
  kNowDeclined,
  kNewlySupported,
  kNewlyAllowed,
  kNewlyExact,
  kNotRun,
  kNotSeenAgain,
};
constexpr auto NamesOf(ChangeKind) {
  return NameList("Newly failing", "Newly unsupported", "Newly falling back",
                  "Newly failing, but known", "Fixed", "Failed, and now declined",
                  "Newly supported", "Newly inexact, within an allowance", "Newly exact",
                  "No longer run", "Not seen again");
}
constexpr bool IsRegression(ChangeKind kind) { return kind <= ChangeKind::kNewlyFallingBack; }

// Rows that changed in one way for one cause.
struct Change {
  ChangeKind kind;
  const Finding* finding = nullptr;  // The cause, if it is a finding.
  std::string reason;                // Otherwise.
  std::vector<const Row*> rows;      // None if findings were compared.
};

// Compares rows where both runs have them, and otherwise findings. Backends pair by name, unless
// each run has only one. Throws InputError if the runs have nothing in common. The result points
// into both.
std::vector<Change> FindChanges(const Results& before, const Results& after);

}  // namespace convfuzz

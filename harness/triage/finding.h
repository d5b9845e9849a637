// A finding: one cause of failures, worked up for a maintainer.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "harness/case/traits.h"
#include "harness/check/checker.h"
#include "harness/triage/comparison.h"
#include "harness/triage/facet.h"
#include "harness/triage/trigger.h"

namespace convfuzz {

// How another variant or backend fares on a finding's minimal case.
struct Opinion {
  std::string backend;
  std::string variant;
  Verdict verdict = Verdict::kPass;
  bool same_failure = false;  // The same verdict and, if values are wrong, the same values.
};

// Why a finding of an earlier run did not fail in this one, though it was not shown to be fixed.
enum class Absence : uint8_t { kDeclined, kNotReproduced, kOutOfReach };
constexpr auto NamesOf(Absence) { return NameList("declined", "not_reproduced", "out_of_reach"); }

// Of the finding that a backend no longer executes some cases, which are its `others`.
inline const Signature kLostSupport{Verdict::kRefused, "support", "executed before"};

struct Finding {
  std::string id;
  std::string backend;
  std::string version;
  std::string variant;
  Signature signature;
  // One cause can show as wrong values here, and as a crash or a guard-page hit there.
  std::set<Verdict> kinds;
  std::set<std::string> families;  // Of every implementation that it was seen on.
  std::string implementation;
  std::string stage;
  std::string reason;
  bool delegated = true;
  bool known = false;
  // A resumed run found that the minimal case now passes on the same path.
  bool fixed = false;
  // If false, time ran out: `minimal` is the original, and nothing is confirmed or explained.
  bool triaged = false;
  // How often the minimal case failed in a fresh worker. Below 1, the finding is flaky.
  double rate = 1;
  Case minimal;
  Case original;
  std::optional<Case> ordinary;  // The most usual layer that fails alike, if that was sought.
  std::vector<Trial> history;    // What must run first in the same process.
  std::vector<Trial> others;     // Of an untriaged finding: more failures with its signature.
  Trigger trigger;               // Of the minimal case.
  std::vector<Facet> facets;     // The minimal case's first. None unless HasTrigger.
  std::string where;
  std::string instead;
  std::string log;
  Dims shape;  // Of the wrong output.
  std::vector<ComparedValue> values;
  std::vector<Opinion> opinions;
  Reproducer reproducer;
  int64_t count = 1;
  std::set<std::string> variants;  // All that it was seen on.
  double found_after_seconds = 0;
  std::string hardware;  // Where it last failed. Empty if that was not recorded.
  std::vector<Example> examples;
  std::optional<Absence> absence;
  std::string replaces;     // The known issue that has come back, or changed, as this finding.
  bool from_model = false;  // It was met on a model's tensors, which `original` never keeps.
  int64_t unverified = 0;   // How many of its failures were counted without a cure.

  static Finding Untriaged(const Failure& failure, const Description& backend);
  // Whether it fails the run.
  bool IsNew() const { return !known && !fixed && signature.kind != Verdict::kHarnessError; }
  // Whether its trigger says which failures are its own.
  bool HasTrigger() const {
    return triaged && history.empty() && rate > 0 && signature != kLostSupport;
  }
  // The error of its minimal case, with no trigger.
  Facet BareFacet() const;
};

// An opaque label, the same for the same backend, signature and trigger.
std::string MakeId(const Finding& finding);

}  // namespace convfuzz

// Takes cases to verdicts: fills them, runs them as often as their data needs, has the oracle judge
// each run, and checks the relations between runs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/run/runner.h"
#include "oracles/outcome.h"

namespace convfuzz {

struct Evidence {
  Outcome outcome;
  std::optional<Mismatch> mismatch;  // For wrong values or a wrong shape.
  Expectation expected;              // With the numerics and scales that the backend reported.
};

// Thread-safe, unless it remembers.
class Checker {
 public:
  // One outcome per case. A case may take several runs.
  std::vector<Outcome> Check(std::span<const Case> cases, const Variant& variant, Runner& runner,
                             bool list_alternatives) const;
  // Checks one case against the plain reference, and diagnoses it.
  Evidence Examine(const Case& c, const Variant& variant, Runner& runner) const;
  // A checker for one thread, which keeps the data and the right answers of its latest cases, so
  // that one run of the reference serves every backend and variant that checks them.
  static Checker Remembering();
  // One that leaves a blind case blind, for a search that gains more from another case.
  Checker WithoutRefills() const;
  // One that takes a failure in a shared model at its word, where runs are too dear to repeat.
  Checker TrustingBatches() const;

  Outcome CheckOne(const Case& c, const Variant& variant, Runner& runner) const {
    return std::move(Check({&c, 1}, variant, runner, false)[0]);
  }

 private:
  bool refills_ = true;
  bool trusts_batches_ = false;
  std::shared_ptr<class RecentSolutions> recent_;
};

}  // namespace convfuzz

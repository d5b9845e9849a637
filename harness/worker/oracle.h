// What the harness needs of an oracle: verdicts in bulk, and a closer look at one failure.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/worker/runner.h"
#include "harness/worker/verdict.h"

namespace convfuzz {

struct Outcome {
  Verdict verdict = Verdict::kPass;
  std::string reason;
  std::string stage;
  Path path;
  bool delegated = true;
  // It passed, but on data so clamped that a dropped tap would not have shown.
  bool blind = false;
  std::vector<std::string> alternatives;
  // The rest is set only for a failure or a harness error.
  // The case with the very data that failed: one sparse pass, a refill, or a narrowed range.
  std::optional<Case> failing;
  std::string log;
  History history;
};

struct Mismatch {
  size_t input = 0;
  size_t output = 0;
  ExpectedTensor expected;
  Dims actual_shape;
  std::vector<double> actual;
  std::string where;    // As in "only in the last 3 of 19 channels".
  std::string instead;  // What was computed, if a known slip fits: "the bias was dropped".
};

struct Evidence {
  Outcome outcome;
  std::optional<Mismatch> mismatch;  // For wrong values or a wrong shape.
  Expectation expected;              // With the numerics and scales that the backend reported.
};

// Thread-safe.
class Oracle {
 public:
  virtual ~Oracle() = default;
  // One outcome per case. A case may take several runs.
  virtual std::vector<Outcome> Check(std::span<const Case> cases, const Variant& variant,
                                     Runner& runner, bool list_alternatives) const = 0;
  // Checks one case against the plain reference, and diagnoses it.
  virtual Evidence Examine(const Case& c, const Variant& variant, Runner& runner) const = 0;
  virtual Problem Fill(const Case& c) const = 0;
  // An oracle for one thread, which keeps the data and the right answers of its latest cases, so
  // that one run of the reference serves every backend and variant that checks them.
  virtual std::unique_ptr<Oracle> Remembering() const = 0;

  Outcome CheckOne(const Case& c, const Variant& variant, Runner& runner) const {
    return std::move(Check({&c, 1}, variant, runner, false)[0]);
  }
};

}  // namespace convfuzz

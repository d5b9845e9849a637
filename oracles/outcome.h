// What the oracle says of one case on one variant, beyond its verdict.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/worker/execution.h"
#include "oracles/deviation.h"
#include "oracles/verdict.h"

namespace convfuzz {

// Statements about a wrong output.
struct Marks {
  std::set<std::string> fitting;  // Those that no wrong value contradicts.
  std::set<std::string> telling;  // Those of them that this output could have contradicted.

  void Add(const std::string& mark, bool tells = true) {
    fitting.insert(mark);
    if (tells) telling.insert(mark);
  }
};

// Whether a mark of `instead` names a slip in the computation. The others are how memory looks that
// was never written, or how a few small numbers can differ by chance.
inline bool NamesASlip(std::string_view mark) {
  return std::ranges::none_of(NameList("poison", "stale", "are all 0", "no input was read",
                                       "one step off", "output is too"),
                              [&](std::string_view words) { return mark.contains(words); });
}

// A weighted sum of an output's values, which tells one wrong answer from another.
struct Checksum {
  double value = 0;
  double slack = 0;  // How far apart rounding alone can put two of them.
};

// How an output is wrong, in terms that other cases with the same cause share.
struct Diagnosis {
  Marks instead;  // What was computed, as in "the bias was dropped".
  Marks where;    // Where the wrong values lie, as in "the last channel".
  std::optional<Checksum> checksum;
};

struct Outcome {
  Verdict verdict = Verdict::kPass;
  std::string reason;
  std::string stage;
  Path path;
  bool delegated = true;
  // It passed, but on data so clamped that a dropped tap would not have shown.
  bool blind = false;
  double share_judged = 1;  // Of the outputs, where there are too many to judge them all.
  Deviation deviation;      // Measured only on a model's tensors.
  std::vector<std::string> alternatives;
  // The rest is set only for a failure or a harness error.
  // The case with the very data that failed: one sparse pass, a refill, or only its possible
  // inputs.
  std::optional<Case> failing;
  Diagnosis diagnosis;
  std::string log;
  History history;
};

// Whether the variant has done, rightly, all that it claims to do with a case.
inline bool DoesItsJob(const Variant& variant, Verdict verdict) {
  return IsComputed(verdict) || (variant.lowering_only && verdict == Verdict::kFallback);
}

struct Mismatch {
  size_t input = 0;
  size_t output = 0;
  ExpectedTensor expected;
  Dims actual_shape;
  std::vector<double> actual;
  std::string where;    // As in "only in the last 3 of 19 channels".
  std::string instead;  // What was computed, if a known slip fits: "the bias was dropped".
  std::optional<Gradient> gradient;  // If the output is one.
  Dims origin;  // Where all this is of one block of a large output, that block's first element.
};

}  // namespace convfuzz

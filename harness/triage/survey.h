// Runs varied cases in and around a fresh facet's trigger. A minimal case is too small to show
// which of its traits are luck, where the wrong values lie, or what was computed instead.
#pragma once

#include <functional>
#include <vector>

#include "harness/triage/attribution.h"

namespace convfuzz {

struct SurveyEffort {
  int rounds = 0;
  size_t cases_per_round = 0;
  size_t cures = 0;
  std::function<bool()> is_out_of_time;
};

struct SurveyResult {
  std::vector<Example> examples;  // Their `found_on` has only the options and the implementation.
  std::vector<Failure> unexplained;
};

// Records the error in `facet`, and widens it to the failures that prove to be its own. `seen` are
// failures that are known to be, its witness's first. `others` are the causes found before it.
SurveyResult Survey(Facet& facet, std::vector<Failure> seen, const Causes& others,
                    const SurveyEffort& effort, const Checker& checker, Runner& runner);

}  // namespace convfuzz

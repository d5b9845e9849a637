// Turns one execution into a verdict, by the reference alone. relations.h adds what takes more
// runs.
#pragma once

#include <optional>

#include "harness/worker/oracle.h"
#include "oracles/solution.h"

namespace convfuzz {

struct Judgement {
  struct Place {
    size_t run;
    size_t output;
  };
  Outcome outcome;
  std::shared_ptr<const Prediction> prediction;  // Only if the backend answered with outputs.
  std::optional<Place> wrong;  // The first output that the reference disagrees with.
};

Judgement Judge(const Task& task, const Variant& variant, const Execution& execution,
                Solution& solution);

}  // namespace convfuzz

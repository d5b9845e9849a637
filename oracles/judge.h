// Turns one execution into a verdict, by the reference alone.
#pragma once

#include <optional>

#include "oracles/outcome.h"
#include "oracles/solution.h"

namespace convfuzz {

struct Judgement {
  Outcome outcome;
  std::shared_ptr<const Prediction> prediction;  // Only if outputs were judged whole.
  std::optional<Mismatch> mismatch;  // The first output that the reference disagrees with.
};

Judgement Judge(const Task& task, const Variant& variant, const Execution& execution,
                Solution& solution);

}  // namespace convfuzz

// Holds outputs against the oracle's bounds: first the strict ones, then those of an allowance.
#pragma once

#include <optional>
#include <span>

#include "oracles/outcome.h"
#include "oracles/solution.h"

namespace convfuzz {

// The outputs of one run, which have the right types and shapes.
struct Answered {
  size_t run;
  size_t input;
  std::span<const Tensor> outputs;
};

struct Comparison {
  std::shared_ptr<const Prediction> prediction;
  std::optional<Mismatch> mismatch;  // The first wrong output.
  size_t run = 0;                    // That it is from.
  // With a mismatch, how much is wrong. With none, the allowance that the values need, if any.
  std::string reason;
  Deviation deviation;
};

Comparison Compare(Solution& solution, std::span<const Answered> answers, const Numerics& declared,
                   const std::optional<ChosenQuantization>& chosen);

}  // namespace convfuzz

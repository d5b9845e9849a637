// Walks a problem's graph and says what each output may hold.
#pragma once

#include <optional>

#include "harness/worker/execution.h"
#include "oracles/reference.h"

namespace convfuzz {

struct Prediction {
  Expectation expected;
  // Every output is clamped or saturated, so a dropped tap would not show.
  bool blind = false;
  // If not empty, why the scales that the framework chose are wrong in themselves.
  std::string fault;
};

// An invalid case, or an input that has no output, expects nothing. With `chosen`, the outputs are
// the dequantized f32 that a framework gives. Throws InputError if `chosen` does not fit the
// problem.
Prediction Predict(const Problem& problem, const Numerics& numerics = {},
                   const std::optional<ChosenQuantization>& chosen = std::nullopt,
                   Reference reference = FastReference, bool wraps = false);

// Whether a sum of 8-bit products and its bias can pass 32 bits. With `wraps`, Predict admits what
// an accumulator of that width makes of one that does.
bool MayWrap(const Problem& problem);

}  // namespace convfuzz

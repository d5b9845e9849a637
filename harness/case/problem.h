// A case with its geometry resolved and its tensors filled: all that a backend needs to run it.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "harness/case/case.h"
#include "harness/case/geometry.h"
#include "harness/case/tensor.h"

namespace convfuzz {

// A power of two, so that exact data can make variance + epsilon a square.
inline constexpr float kBatchNormEpsilon = 0x1p-10F;

struct Problem {
  Case spelled;
  std::vector<Graph> graphs;   // One per input.
  std::vector<Tensor> inputs;  // All with one quantization; f32 when the backend quantizes them.
  Tensor weight;
  std::optional<Tensor> bias;
  // The tensors of each step in `spelled.then`:
  //   channel_add   {addend [C]}, of the output's type (f32 if that is int32)
  //   residual_add  one addend per input, of that type and the shape at that point
  //   batch_norm    {gamma, beta, mean, variance}, each f32 [C]
  //   conv          {weight}, of the first weight's type, per tensor
  std::vector<std::vector<Tensor>> operands;
  // Of every output, and of every value that a backend stores between steps.
  Quantization output_quantization;
};

// What one output may hold, as stored: codes if its type is coded.
struct ExpectedTensor {
  DType type = DType::kF32;
  Dims shape;
  std::vector<double> values;
  // The inclusive range of right answers. Both are empty when only `values` is right.
  std::vector<double> low;
  std::vector<double> high;

  double Low(size_t i) const { return low.empty() ? values[i] : low[i]; }
  double High(size_t i) const { return high.empty() ? values[i] : high[i]; }
  bool Admits(size_t i, double actual) const {
    // Where a sum may overflow, it may do so both ways.
    return std::isnan(actual) ? High(i) - Low(i) == HUGE_VAL
                              : actual >= Low(i) && actual <= High(i);
  }
};

// For each input: the graph's result, then the value at each `second_consumer`, in order. A
// backend is given none for an impossible case.
using Expectation = std::vector<std::vector<ExpectedTensor>>;

}  // namespace convfuzz

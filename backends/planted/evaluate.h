// Runs a problem's whole graph in a real backend's arithmetic: pad steps, the convolution and what
// follows it. Nothing here knows which faults exist.
#pragma once

#include <vector>

#include "backends/planted/arithmetic.h"
#include "harness/case/problem.h"

namespace convfuzz::planted {

// `arithmetic`, less the style of summation if no convolution of `problem` would use it.
Arithmetic Specialize(Arithmetic arithmetic, const Problem& problem);

// The coordinate that a pad operator copies to `at`, or -1 for a zero.
inline int64_t PadSource(PadMode mode, int64_t at, int64_t size) {
  if (at >= 0 && at < size) return at;
  if (mode == PadMode::kReflect) return at < 0 ? -at : 2 * (size - 1) - at;
  if (mode == PadMode::kReplicate) return at < 0 ? 0 : size - 1;
  return mode == PadMode::kCircular ? (at + size) % size : -1;
}

// What a backward pass keeps of the forward one.
struct Trace {
  std::vector<float> padded_input;
  std::vector<std::vector<double>> entering;  // Each step.
};

// The graph's result on `problem.inputs[input]`, then the value at each `second_consumer`.
std::vector<Tensor> Evaluate(const Problem& problem, size_t input, const Arithmetic& arithmetic,
                             Trace* trace = nullptr);

}  // namespace convfuzz::planted

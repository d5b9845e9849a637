// Runs a problem's whole graph in a real backend's arithmetic: pad steps, the convolution and what
// follows it. Nothing here knows which faults exist.
#pragma once

#include <vector>

#include "backends/planted/arithmetic.h"
#include "harness/case/problem.h"

namespace convfuzz::planted {

// `arithmetic`, less the style of summation if no convolution of `problem` would use it.
Arithmetic Specialize(Arithmetic arithmetic, const Problem& problem);

// The graph's result on `problem.inputs[input]`, then the value at each `second_consumer`.
std::vector<Tensor> Evaluate(const Problem& problem, size_t input, const Arithmetic& arithmetic);

}  // namespace convfuzz::planted

// The planted backend's backward pass, in f32, stored in the case's type between its operators.
#pragma once

#include <vector>

#include "backends/planted/evaluate.h"

namespace convfuzz::planted {

// The gradients that the case wants, in their order.
std::vector<Tensor> Differentiate(const Problem& problem, size_t input,
                                  const Arithmetic& arithmetic);

}  // namespace convfuzz::planted

// The planted backend's kernel for tensors of gigabytes. It copies none of them, and so takes only
// a convolution and the clamps after it.
#pragma once

#include "backends/planted/arithmetic.h"

namespace convfuzz::planted {

bool SuitsStreaming(const Case& c);

Tensor ConvolveInRows(const Problem& problem, const Arithmetic& arithmetic);

}  // namespace convfuzz::planted

// The numbers that describe a convolution to oneDNN, with a case's invalid arguments put in.
#pragma once

#include "harness/worker/backend.h"

namespace convfuzz::onednn {

struct Operation {
  Dims strides;
  Dims dilates;  // 0 is dense.
  Dims padding_left;
  Dims padding_right;
  Dims conv_shape;  // The convolution's own output, which a depthwise post-op may shrink.
};

// Refuses an invalid argument that oneDNN's API has no place for.
Answer<Operation> OperationOf(const Problem& problem, size_t input);

}  // namespace convfuzz::onednn

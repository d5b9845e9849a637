// PyTorch's weights in oneDNN's order of dimensions: [groups, out, in, kernel...], transposed or
// not.
#pragma once

#include "backends/onednn/argument.h"
#include "harness/case/case.h"

namespace convfuzz::onednn {

struct WeightStorage {
  std::optional<View> view;     // Orders PyTorch's dimensions.
  std::optional<Order> layout;  // Orders oneDNN's.
  bool hwigo = false;           // Without either: this plain format, or else goihw.
};

// Sets the shape and the strides of `argument`, which holds weights of PyTorch's `shape`. A single
// group has no dimension, unless it belongs to a depthwise post-op.
void ShapeAsWeights(Argument& argument, const Dims& shape, const Geometry& conv,
                    const WeightStorage& storage);

}  // namespace convfuzz::onednn

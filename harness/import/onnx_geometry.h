// The shapes that an ONNX convolution's attributes give.
#pragma once

#include "harness/import/onnx_model.h"

namespace convfuzz {

// An f32 case with no bias, not yet validated. Throws Skip, or an InputError that names the
// attribute.
Case ReadOnnxGeometry(const OnnxNode& node, const Dims& input, const Dims& weight);

}  // namespace convfuzz

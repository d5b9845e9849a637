// The convolutions of an ONNX model: their shapes, types and zero points, not their weights.
#pragma once

#include <string_view>

#include "harness/import/layer.h"

namespace convfuzz {

// Throws an InputError that names the node and the attribute.
Imported ImportOnnx(std::string_view bytes, const ImportOptions& options);

}  // namespace convfuzz

// The convolutions of an ONNX model: their shapes, types and zero points, not their weights.
#pragma once

#include <filesystem>
#include <string_view>

#include "harness/import/layer.h"

namespace convfuzz {

// `folder` holds the model's external data; if it is empty, no file is opened. Throws an InputError
// that names the node and the attribute.
Imported ImportOnnx(std::string_view bytes, const std::filesystem::path& folder,
                    const ImportOptions& options);

}  // namespace convfuzz

// Reads the convolutions of a file in any format that can be imported.
#pragma once

#include <filesystem>

#include "harness/import/layer.h"

namespace convfuzz {

// Throws an InputError that names the file, and the line or node.
Imported ImportFile(const std::filesystem::path& path, ImportOptions options);

}  // namespace convfuzz

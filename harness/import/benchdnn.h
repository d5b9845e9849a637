// A benchdnn batch file: problem descriptors, with options between them.
#pragma once

#include <string_view>

#include "harness/import/layer.h"

namespace convfuzz {

// Throws an InputError that names the line.
Imported ImportBenchdnn(std::string_view text, const ImportOptions& options);

}  // namespace convfuzz

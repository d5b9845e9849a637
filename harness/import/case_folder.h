// Writes imported layers as a folder of case files.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "harness/import/layer.h"

namespace convfuzz {

// Writes one file for each distinct convolution, named after `source` and its first layer, and
// returns their paths. A file that already has that content is reused; no other is overwritten.
std::vector<std::filesystem::path> WriteCases(std::span<const Layer> layers,
                                              const std::filesystem::path& source,
                                              const std::filesystem::path& folder);

}  // namespace convfuzz

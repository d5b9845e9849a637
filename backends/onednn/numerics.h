// How oneDNN may differ from exact arithmetic, and where it says so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/onednn/variants.h"

namespace convfuzz::onednn {

Numerics NumericsOf(const Settings& settings);

// Of a problem on the implementations with these names. Unset where they are the variant's.
Answer<std::optional<Numerics>> NumericsOf(const Problem& problem, const Settings& settings,
                                           const std::vector<std::string>& implementations);

}  // namespace convfuzz::onednn

// Cases that show whether an adapter takes each input's own geometry, for `backends --check`.
#pragma once

#include <vector>

#include "harness/conform/suite.h"

namespace convfuzz {

// `base` on inputs of several shapes: as it is, and with each thing that follows from an input's
// size. Built on a case that the backend is known to run, they suit a narrow backend too.
std::vector<NamedCase> OnSeveralShapes(const Case& base);

}  // namespace convfuzz

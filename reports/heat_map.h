// Tables of traits against data types or backends. Each cell has a sign, so it needs no colour.
#pragma once

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// A column for each input type.
Json HeatMapOf(const BackendResults& backend, const Results& results);

// A column for each backend.
Json HeatMapOf(const Results& results);

}  // namespace convfuzz

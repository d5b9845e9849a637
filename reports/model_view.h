// What the terminal and the pages say of a model's check.
#pragma once

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// False unless the run checked a model.
Json ModelViewOf(const Results& results);

// What of the model a finding's case still holds. Empty if it has nothing to do with one.
std::string ModelContentOf(const Finding& finding, const Results& results);

// The names of the layers that a finding was seen on.
std::string LayersOf(const Finding& finding, const Results& results);

}  // namespace convfuzz

// Says where in an output the wrong values lie.
#pragma once

#include <string>

#include "oracles/outcome.h"

namespace convfuzz {

// As in "only in group 1 of 2; only at the end of axis W". `mismatch` has the right shape.
std::string Locate(const Problem& problem, const Mismatch& mismatch);

// For a mismatch in one block of a large output: its first wrong element, and that one's inputs.
std::string LocateInBlock(const Problem& problem, const Mismatch& mismatch);

// The parts of an output, named alike at every size, that hold all the wrong values.
Marks PlacesOf(const Problem& problem, const Mismatch& mismatch);

}  // namespace convfuzz

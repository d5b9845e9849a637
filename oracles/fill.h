// Decides every tensor of a case from its `seed` and `data`: the same on every platform, for every
// backend, and in every release. docs/numerics.md describes the two modes.
#pragma once

#include <vector>

#include "harness/case/problem.h"

namespace convfuzz {

// `c` must be well formed. If it needs several sparse passes and names none, this is the first.
Problem Fill(const Case& c);

// How many values of `data.sparse_pass` give different weights; 1 for dense data.
int64_t CountSparsePasses(const Case& c);

}  // namespace convfuzz

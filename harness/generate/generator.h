// Random cases that reach the corners on purpose. It knows no backend and no bug. Every case that
// leaves here is well formed, and a function of the random state alone.
#pragma once

#include <cstdint>

#include "harness/case/case.h"
#include "harness/tensor/random.h"

namespace convfuzz {

// The most work, in multiplications and tensor elements, that a generated case takes. Few come
// near.
inline constexpr int64_t kLargestGeneratedWork = 20'000'000;

int64_t WorkOf(const Case& c);

// Whether an edit of `before` is worth running. Dropping a stride or the groups simplifies a case,
// but can make it thousands of times larger.
bool CostsLittleMore(const Case& edited, const Case& before);

Case Generate(Random& random);

// How surprising it is, in bits, that a generated case has the trait at this index.
double Rarity(size_t trait);

// Changes a few aspects of `parent`, which may be any well-formed case.
Case Mutate(const Case& parent, Random& random);

// Takes some aspects from each.
Case CrossOver(const Case& first, const Case& second, Random& random);

}  // namespace convfuzz

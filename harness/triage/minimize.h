// Shrinks a failing case. Knows nothing of backends: the caller's predicate decides whether a
// candidate still fails in the same way.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// Orders cases from the plainest up.
double Complexity(const Case& c);

// Returns a well-formed case for which `still_fails` holds and no single edit shrinks further. It
// is possible if and only if `failing` is. Deterministic if `still_fails` is, which is asked at
// most once about each candidate.
Case Minimize(Case failing, const std::function<bool(const Case&)>& still_fails);

// The same for a backend that runs `width` candidates for little more than the price of one.
using WhichFail = std::function<std::vector<bool>(std::span<const Case>)>;
Case Minimize(Case failing, size_t width, const WhichFail& which_fail);

// Clears as many of `count` flags as it can, in ever smaller runs, while `still_fails` holds.
std::vector<bool> MinimizeSubset(size_t count,
                                 const std::function<bool(const std::vector<bool>&)>& still_fails);

}  // namespace convfuzz

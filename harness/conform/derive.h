// Derives a suite's cases from the traits. It knows no backend and no bug.
#pragma once

#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

// "basic/" cases, each an ordinary convolution of one type with one trait; then "pair/" cases that
// alone test every pair of traits that a search can build; then "triple/" cases that do the
// same for triples. Deterministic.
std::vector<NamedCase> DeriveCases();

}  // namespace convfuzz

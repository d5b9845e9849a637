// The convolution itself, in double, on dense tensors in PyTorch's logical order. It shares no
// code with any adapter. There is no bias here: it is one more term of the sum in enclosure.cc.
#pragma once

#include <span>
#include <vector>

#include "harness/case/graph.h"

namespace convfuzz {

using Reference = std::vector<double> (*)(const Geometry& conv, std::span<const double> input,
                                          std::span<const double> weight);

// The definition, written to be read. It confirms every finding.
std::vector<double> PlainReference(const Geometry& conv, std::span<const double> input,
                                   std::span<const double> weight);

// The same sums through a matrix product, for the search.
std::vector<double> FastReference(const Geometry& conv, std::span<const double> input,
                                  std::span<const double> weight);

// Its forms that this CPU can run, up to the one with the widest vectors, which it takes.
std::vector<Reference> FastReferences();

}  // namespace convfuzz

// Takes a large output in blocks, so that the driver's memory does not grow with the case.
#pragma once

#include <functional>
#include <span>

#include "harness/case/problem.h"

namespace convfuzz {

bool IsJudgedInBlocks(const Problem& problem);

// Boxes that cover the output in order, each with about `elements` of input, weight and output.
std::vector<Box> TileOutput(const Geometry& conv, int64_t elements);

// Calls `judge` with each block of one run's outputs that a projection does not clear, and the
// problem cropped to it, until that returns false. Where those are too many, it takes a sample.
// Returns the share of the outputs that were cleared or judged.
double ForEachDoubtfulBlock(const Problem& problem, size_t input, std::span<const Tensor> outputs,
                            const std::function<bool(const Box&, Problem)>& judge);

}  // namespace convfuzz

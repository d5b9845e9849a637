// What storing a value does to its interval: rounding to a float type, or to a grid of codes.
#pragma once

#include <cstdint>

#include "oracles/enclosure.h"

namespace convfuzz {

enum class Direction : uint8_t { kNearest, kDown, kUp };

// `value` as the float `type` would hold it. Ties go to even.
double RoundToFloat(double value, DType type, Direction direction);

// A subnormal result may also be flushed to zero.
void RoundToFloat(Enclosure& tensor, DType type, const Numerics& numerics);

// The grid of a coded type's whole range.
Grid GridOf(DType type, const Quantization& quantization);

// Rounds to the nearest point of the grid, or to either neighbour where the backend's multiplier
// cannot tell them apart, and saturates. The result is still in real numbers. A weight's `conv`
// says which scale each element has. `accumulator_unit` is the real value of 1 in the integer
// accumulator that the tensor comes from, or 0.
void RoundToGrid(Enclosure& tensor, const Grid& grid, const Numerics& numerics,
                 double accumulator_unit = 0, const Geometry* conv = nullptr);

}  // namespace convfuzz

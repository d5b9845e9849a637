// Where a NaN or an infinity in a convolution's operands must show, and where it may.
#pragma once

#include "oracles/enclosure.h"

namespace convfuzz {

bool HasSpecials(const Enclosure& tensor);

// `tensor` with 0 for each element that need not be finite, and no NaN admitted.
Enclosure FinitePart(Enclosure tensor);

// Turns the convolution of the finite parts into that of the operands. By IEEE arithmetic, but
// that one which meets a zero may be skipped, as a sparse kernel does.
void AddSpecials(const Geometry& conv, const Enclosure& input, const Enclosure& weight,
                 const Enclosure* bias, const Arithmetic& arithmetic, Enclosure& output);

}  // namespace convfuzz

// Cases of the sizes at which libraries choose other kernels, and at which indices overflow. Each
// keeps the types, layouts and fusions of a small case, and takes a new geometry.
#pragma once

#include <optional>

#include "harness/case/case.h"
#include "harness/tensor/random.h"

namespace convfuzz {

// The most work that a generated layer takes.
inline constexpr int64_t kLargestLayerWork = 400'000'000;

// A layer like those in real models: a stem, a block's 3x3, 1x1 or depthwise one, a patch
// embedding, a layer on audio or video, or an upsampling. Nothing if this draw cannot be one.
std::optional<Case> AsLayer(Case c, Random& random);

// A case whose input or output is a little past 2^31 or 2^32 bytes or elements, and is cheap for
// that.
std::optional<Case> AsHuge(Case c, Random& random);

}  // namespace convfuzz

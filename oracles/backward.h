// The gradient of each primitive, with its bounds. Those of a convolution are convolutions too, so
// they get their bounds from the same place.
#pragma once

#include "oracles/enclosure.h"

namespace convfuzz {

// `gradient` is always that of the primitive's output.
Enclosure InputGradient(const Geometry& conv, const Enclosure& gradient, const Enclosure& weight,
                        const Arithmetic& arithmetic);
Enclosure WeightGradient(const Geometry& conv, const Enclosure& gradient, const Enclosure& input,
                         const Arithmetic& arithmetic);
Enclosure BiasGradient(const Geometry& conv, const Enclosure& gradient,
                       const Arithmetic& arithmetic);

// These turn it into that of the primitive's input. `input` holds every value that a backend may
// have taken the slope at.
void ThroughCurve(Enclosure& gradient, const Curve& curve, const Enclosure& input,
                  const Arithmetic& arithmetic);
void ThroughPad(Enclosure& gradient, const node::Pad& pad, const Arithmetic& arithmetic);

// A clamp, for ThroughCurve.
Curve ClampCurve(double min, double max);

}  // namespace convfuzz

// The primitives that follow the forward convolution when a case asks for gradients.
#pragma once

#include <span>

#include "backends/onednn/plan.h"

namespace convfuzz::onednn {

struct GradientTensors {
  Argument output;  // Given.
  Argument input;
  Argument weight;
  Argument bias;
};

// Extends a call that has only its forward stage. A post-op keeps no input for a backward pass, so
// each activation is a primitive of its own, as oneDNN's manual advises for training.
void AddTraining(Call& call, const Case& c, Order order, std::span<const Eltwise> activations,
                 const Argument& weights, const GradientTensors& gradients);

}  // namespace convfuzz::onednn

// A problem in oneDNN's terms. Every choice of the translation is made here, without the library.
// The worker, the exported program and the benchdnn line all read the plan and nothing else, so
// they agree, and a case that crashes oneDNN can still be exported.
#pragma once

#include <array>
#include <vector>

#include "backends/onednn/argument.h"
#include "backends/onednn/operation.h"
#include "backends/onednn/variants.h"
#include "harness/worker/backend.h"

namespace convfuzz::onednn {

struct Eltwise {
  // oneDNN's names, after "eltwise_".
  enum Algorithm : uint8_t { kRelu, kClip, kHardswish, kLogistic };

  Algorithm algorithm = kRelu;
  float alpha = 0;
  float beta = 0;
};
constexpr auto NamesOf(Eltwise::Algorithm) {
  return NameList("relu", "clip", "hardswish", "logistic");
}

struct PostOp {
  enum Kind : uint8_t { kEltwise, kSum, kAdd, kDepthwise };

  Kind kind = kEltwise;
  Eltwise eltwise;  // Only for kEltwise.
  // For kSum; in version 2, kDepthwise has a scale too.
  float scale = 1;
  int32_t zero_point = 0;
  // Only for kDepthwise.
  int64_t kernel = 0;
  int64_t stride = 0;
  int64_t padding = 0;
};

// One primitive, and the tensors that it takes. The forward pass takes the plan's constants too.
struct Stage {
  Pass pass = Pass::kForward;
  std::vector<Argument> arguments;  // An activation's output is the last.
  Eltwise eltwise;                  // Only for an activation.
  size_t hint = 0;                  // Of a backward pass: the stage that is its forward one.

  bool Convolves() const { return pass != Pass::kEltwise && pass != Pass::kEltwiseBackward; }
  // Null if there is none.
  const Argument* Find(const Slot& slot) const;
};

// All that runs on one input.
struct Call {
  Operation operation;
  std::vector<Stage> stages;  // The forward convolution is the first.
  std::vector<Argument> outputs;
  bool possible = true;
  size_t primitive = 0;  // The first call with this geometry, whose primitives this one runs.
};

// The source, weights, bias and destination that a convolution's pass is described by. Some are
// gradients, and the bias may be null.
using Operands = std::array<const Argument*, 4>;

struct Plan {
  Settings settings;
  GuardSide guard = GuardSide::kAfter;
  bool transposed = false;
  bool training = false;
  bool invalid = false;
  Dims weight_shape;  // As the case has it.
  std::vector<Argument> constants;
  // Only in version 2, which fixes its one product of scales when the primitive is made.
  std::vector<float> output_scales;
  std::vector<PostOp> post_ops;
  // Weights are packed again for every run.
  bool runtime_weights = false;
  // Weights go from one packed format straight to the next, as a framework that has dropped the
  // originals does it. Not so with a compensation, or where Winograd may have transformed them,
  // since no reorder is documented to undo those.
  bool repacks = false;
  std::vector<Call> calls;

  // Among the stage's arguments and the constants; null if there is none.
  const Argument* Find(const Slot& slot, const Stage& stage) const;
  Operands OperandsOf(const Stage& stage) const;
  // After "convolution_" or "deconvolution_". A deconvolution has no `auto`.
  Algorithm algorithm() const {
    return transposed && settings.algorithm == Algorithm::kAuto ? Algorithm::kDirect
                                                                : settings.algorithm;
  }
  int OutputScalesMask() const { return output_scales.size() > 1 ? 1 << 1 : 0; }
};

// Refuses only what oneDNN's API cannot say or its documentation forbids.
Answer<Plan> Translate(const Problem& problem, const Settings& settings);

}  // namespace convfuzz::onednn

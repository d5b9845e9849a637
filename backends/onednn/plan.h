// A problem in oneDNN's terms. Every choice of the translation is made here, without the library.
// The worker, the exported program and the benchdnn line all read the plan and nothing else, so
// they agree, and a case that crashes oneDNN can still be exported.
#pragma once

#include <optional>
#include <vector>

#include "backends/onednn/variants.h"
#include "harness/guard/guarded_buffer.h"
#include "harness/worker/backend.h"

namespace convfuzz::onednn {

// oneDNN's spelling, as in "s8".
std::string_view TypeName(DType type);

// The parts of a DNNL_ARG_* index.
struct Slot {
  enum Role : uint8_t { kSrc, kWeights, kBias, kDst, kSrc1 };
  enum Part : uint8_t { kValues, kScales, kZeroPoints };

  Role role = kSrc;
  Part part = kValues;
  bool depthwise = false;  // It belongs to the fused depthwise convolution.
  int post_op = 0;         // Only for kSrc1.

  bool operator==(const Slot&) const = default;
};

// One tensor that the caller owns.
struct Argument {
  const char* name;
  Slot slot;
  Tensor tensor;  // In oneDNN's order of dimensions. An output has bytes only to be summed into.
  Dims strides;
  bool any = false;  // oneDNN chooses a format, and a reorder converts to it or from it.
  int mask = 0;      // The dimensions that scales vary along.

  GuardedBuffer::Placement Placement(GuardSide side) const;
};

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

// The convolution on one input.
struct Call {
  Argument src;
  Argument dst;
  std::vector<Argument> residuals;
  Dims conv_shape;  // The convolution's own output, which a depthwise post-op may shrink.
  Dims padding_left;
  Dims padding_right;
  bool possible = true;
  size_t primitive = 0;  // The first call with this geometry, whose primitive this one runs.
};

struct Plan {
  Settings settings;
  GuardSide guard = GuardSide::kAfter;
  bool transposed = false;
  Dims strides;
  Dims dilates;  // 0 is dense.
  std::vector<Argument> constants;
  // Only in version 2, which fixes its one product of scales when the primitive is made.
  std::vector<float> output_scales;
  std::vector<PostOp> post_ops;
  // Weights are packed again for every run.
  bool runtime_weights = false;
  // Weights go from one packed format straight to the next, as a framework that has dropped the
  // originals does it. Not so with a compensation, which no reorder is documented to undo.
  bool repacks = false;
  std::vector<Call> calls;

  // Among the constants and the call's residuals; null if there is none.
  const Argument* Find(const Slot& slot, const Call& call) const;
  int OutputScalesMask() const { return output_scales.size() > 1 ? 1 << 1 : 0; }
};

// Refuses only what oneDNN's API cannot say or its documentation forbids.
Answer<Plan> Translate(const Problem& problem, const Settings& settings);

}  // namespace convfuzz::onednn

// A tensor that the caller hands to one of oneDNN's primitives.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/guard/guarded_buffer.h"
#include "harness/tensor/tensor.h"

namespace convfuzz::onednn {

// oneDNN's spelling, as in "s8".
std::string_view TypeName(DType type);

// The parts of a DNNL_ARG_* index.
struct Slot {
  enum Role : uint8_t {
    kSrc,
    kWeights,
    kBias,
    kDst,
    kSrc1,
    kDiffSrc,
    kDiffWeights,
    kDiffBias,
    kDiffDst
  };
  enum Part : uint8_t { kValues, kScales, kZeroPoints };

  Role role = kSrc;
  Part part = kValues;
  bool depthwise = false;  // It belongs to the fused depthwise convolution.
  int post_op = 0;         // Only for kSrc1.

  bool IsWritten() const {
    return part == kValues &&
           (role == kDst || role == kDiffSrc || role == kDiffWeights || role == kDiffBias);
  }
  bool operator==(const Slot&) const = default;
};

using SharedTensor = std::shared_ptr<const Tensor>;

// One of the problem's own tensors, which outlive a plan and can be too large to copy.
inline SharedTensor Borrow(const Tensor& tensor) { return {SharedTensor(), &tensor}; }

struct Argument {
  const char* name;
  Slot slot;
  DType type = DType::kF32;
  Dims shape;  // In oneDNN's order of dimensions.
  Dims strides;
  SharedTensor values;  // In any shape. An output has some only to be summed into.
  bool any = false;     // oneDNN chooses a format, and a reorder converts to it or from it.
  int mask = 0;         // The dimensions that scales vary along.
  // The case lists this dimension after the next, as it does the channels of transposed weights.
  std::optional<size_t> swapped;
  std::optional<size_t> step;  // Tells apart those of one name.

  // A C++ identifier. Within a call, arguments with the same one are the same memory.
  std::string Variable() const;
  // The same memory, as another primitive takes it.
  Argument As(Slot::Role role) const;
  // The shape or the strides, in the order in which the case lists elements.
  Dims Listed(Dims dims) const;
  // A copy of the values in that shape.
  Tensor ListedValues() const { return {type, Listed(shape), values->bytes}; }
  GuardedBuffer::Placement Placement(GuardSide side) const;
};

}  // namespace convfuzz::onednn

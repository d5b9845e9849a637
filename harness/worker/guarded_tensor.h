// Moves a logical tensor into the memory order that a library wants, and back.
#pragma once

#include <optional>
#include <vector>

#include "harness/guard/guarded_buffer.h"
#include "harness/tensor/tensor.h"
#include "harness/worker/backend.h"

namespace convfuzz {

// The stride, in elements, of each logical dimension of `shape` [N, C, spatial...]. A gap makes it
// a slice of a tensor with that many more channels, or more elements on its last axis.
Dims Strides(const Dims& shape, Order order, int64_t channel_gap = 0, int64_t row_gap = 0);

// A strided tensor in a guarded buffer that ends with its last element. Gaps hold poison.
class GuardedTensor {
 public:
  // A tensor for the library to read. `tensor.shape` may be any view of its elements, such as one
  // that splits off the groups, with a stride for each dimension.
  static GuardedTensor Input(const char* name, const Tensor& tensor, Dims strides,
                             const GuardedBuffer::Placement& placement);
  // A poisoned tensor for the library to write.
  static GuardedTensor Output(const char* name, DType type, Dims shape, Dims strides,
                              const GuardedBuffer::Placement& placement);

  std::byte* data() const { return buffer_.data(); }
  size_t size() const { return buffer_.size(); }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  // Overwrites the elements, as for an output that a library accumulates into.
  void Write(const Tensor& tensor);
  // The elements in logical order.
  Tensor Read() const;
  // Refuses with Status::kMemory if an input changed at all, or an output outside its elements.
  Answer<void> CheckIntact() const;

 private:
  GuardedTensor(const char* name, DType type, Dims shape, Dims strides,
                const GuardedBuffer::Placement& placement);

  size_t Fingerprint() const;

  DType type_;
  Dims shape_;
  Dims strides_;
  GuardedBuffer buffer_;
  std::optional<size_t> original_;  // An input's fingerprint, since a copy could take gigabytes.
};

}  // namespace convfuzz

// oneDNN's memory between guard pages: a tensor as the caller stores it, or bytes in a format of
// oneDNN's.
#pragma once

#include <dnnl.hpp>
#include <optional>

#include "backends/onednn/argument.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz::onednn {

class Buffer {
 public:
  Buffer(const Argument& argument, GuardSide side);
  Buffer(const char* name, const dnnl::memory::desc& desc, DType type, GuardSide side);

  const dnnl::memory& get() const { return memory_; }
  Tensor Read() const { return stored_->Read(); }
  // From now on, any write to these opaque bytes is a fault.
  void Freeze() { frozen_ = Fingerprint(); }
  Answer<void> CheckIntact() const;

 private:
  size_t Fingerprint() const;

  std::optional<GuardedTensor> stored_;
  std::optional<GuardedBuffer> opaque_;
  std::optional<size_t> frozen_;
  dnnl::memory memory_;
};

}  // namespace convfuzz::onednn

// A tensor whose bytes stay with the worker, under a number, while frames only name it.
#pragma once

#include "harness/system/error.h"
#include "harness/tensor/tensor.h"

namespace convfuzz {

// Whoever reads a frame replaces it by the bytes, or by a way to fetch them.
struct StoredAs : TensorSource {
  explicit StoredAs(size_t own) : number(own) {}

  void Read(int64_t /*first*/, std::span<std::byte> /*bytes*/) const override {
    throw InputError("a tensor is \"stored\" where its bytes are due");
  }
  static const StoredAs* Of(const Tensor& tensor) {
    return dynamic_cast<const StoredAs*>(tensor.source.get());
  }

  size_t number;
};

}  // namespace convfuzz

// A dense tensor in PyTorch's logical order, as it crosses the worker protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// real = (code - zero_point) * scale.
struct Quantization {
  std::vector<float> scales;  // None for floats; one; or, for weights and bias, one per channel.
  int32_t zero_point = 0;

  float Scale(int64_t out_channel = 0) const {
    return scales.empty() ? 1 : scales[scales.size() == 1 ? 0 : out_channel];
  }
  bool operator==(const Quantization&) const = default;
};

struct Tensor {
  DType type = DType::kF32;
  Dims shape;
  std::vector<std::byte> bytes;  // Little-endian.
  Quantization quantization;

  // Stores `values`, which are codes if the type is coded, rounding floats to nearest.
  static Tensor From(DType type, Dims shape, std::span<const double> values);
  // The stored numbers: codes if the type is coded.
  std::vector<double> Values() const;
  bool operator==(const Tensor&) const = default;
};

}  // namespace convfuzz

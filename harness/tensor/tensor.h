// A dense tensor in PyTorch's logical order, stored in its own type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "harness/format/schema.h"
#include "harness/tensor/dims.h"
#include "harness/tensor/dtype.h"

namespace convfuzz {

// real = (code - zero_point) * scale.
struct Quantization {
  std::vector<float> scales;  // None for floats; one; or, for weights and bias, one per channel.
  int32_t zero_point = 0;

  float Scale(int64_t out_channel = 0) const {
    return scales.empty() ? 1 : scales[scales.size() == 1 ? 0 : out_channel];
  }
  static constexpr auto Schema() {
    return std::tuple(Key("scales", &Quantization::scales),
                      Key("zero_point", &Quantization::zero_point, Presence::kAlways));
  }
  bool operator==(const Quantization&) const = default;
};

// Gives any run of a tensor's elements alone: from a seed, or from the worker that holds them.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  // Fills `bytes` with whole elements, from number `first` on.
  virtual void Read(int64_t first, std::span<std::byte> bytes) const = 0;
};

// The driver holds no tensor of more elements, but reads it from its source block by block.
inline constexpr int64_t kLargestHeld = int64_t{1} << 22;

struct Tensor {
  DType type = DType::kF32;
  Dims shape;
  std::vector<std::byte> bytes;  // Little-endian.
  Quantization quantization;
  // If set, it stands in for `bytes`. An adapter never meets one.
  std::shared_ptr<const TensorSource> source;

  // Stores `values`, which are codes if the type is coded, rounding floats to nearest.
  static Tensor From(DType type, Dims shape, std::span<const double> values);
  // The stored numbers: codes if the type is coded.
  std::vector<double> Values() const;
  int64_t ByteCount() const { return Times(Elements(shape), Facts(type).bytes); }
  void Read(int64_t first, std::span<std::byte> into) const;
  // A part of it, with bytes of its own and the same quantization.
  Tensor Block(const Box& box) const;
  Tensor Held() const { return Block({Dims(shape.size()), shape}); }

  static constexpr auto Schema() {
    return std::tuple(Key("dtype", &Tensor::type, Presence::kRequired),
                      Key("shape", &Tensor::shape, Presence::kRequired),
                      Key("bytes", &Tensor::bytes).As<ByHand>(),
                      Key("quantization", &Tensor::quantization).As<ByHand>());
  }
  bool operator==(const Tensor&) const = default;
};

// Writes `values` into `bytes` as elements of `type`.
void Store(DType type, std::span<const double> values, std::span<std::byte> bytes);

}  // namespace convfuzz

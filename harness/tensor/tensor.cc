#include "harness/tensor/tensor.h"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

namespace convfuzz {
namespace {

static_assert(std::endian::native == std::endian::little);

// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visit>
void WithStorage(DType type, Visit visit) {
  switch (type) {
    case DType::kF32:
    case DType::kQint8Dynamic:
      return visit(float{});
    case DType::kF16:
      return visit(Eigen::half{});
    case DType::kBf16:
      return visit(Eigen::bfloat16{});
    case DType::kQint8:
      return visit(int8_t{});
    case DType::kQuint8:
      return visit(uint8_t{});
    case DType::kQint16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
  }
}

}  // namespace

void Store(DType type, std::span<const double> values, std::span<std::byte> bytes) {
  WithStorage(type, [&]<typename T>(T) {
    using Via = std::conditional_t<std::is_integral_v<T>, T, float>;
    std::byte* out = bytes.data();
    for (size_t i = 0; i < values.size(); ++i) {
      const T stored{static_cast<Via>(values[i])};
      std::memcpy(out + i * sizeof(T), &stored, sizeof(T));
    }
  });
}

Tensor Tensor::From(DType type, Dims shape, std::span<const double> values) {
  Tensor tensor{type, std::move(shape), std::vector<std::byte>(values.size() * Facts(type).bytes)};
  Store(type, values, tensor.bytes);
  return tensor;
}

void Tensor::Read(int64_t first, std::span<std::byte> into) const {
  if (source) return source->Read(first, into);
  std::copy_n(bytes.begin() + first * Facts(type).bytes, into.size(), into.begin());
}

Tensor Tensor::Block(const Box& box) const {
  Tensor block{type, box.shape, {}, quantization};
  block.bytes.resize(block.ByteCount());
  // The box's last dimensions, as far as they are whole, and one more, lie in one run.
  Dims runs = box.shape;
  size_t run_bytes = Facts(type).bytes;
  for (size_t dim = runs.size(); dim-- > 0;) {
    run_bytes *= std::exchange(runs[dim], 1);
    if (box.shape[dim] != shape[dim]) break;
  }
  for (int64_t run = 0; run * run_bytes < block.bytes.size(); ++run) {
    Dims index = IndexOf(run, runs);
    std::ranges::transform(index, box.first, index.begin(), std::plus{});
    Read(FlatOf(index, shape), std::span(block.bytes).subspan(run * run_bytes, run_bytes));
  }
  return block;
}

std::vector<double> Tensor::Values() const {
  if (source) return Held().Values();
  std::vector<double> values(bytes.size() / Facts(type).bytes);
  WithStorage(type, [&]<typename T>(T stored) {
    const std::byte* in = bytes.data();
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(static_cast<void*>(&stored), in + i * sizeof(T), sizeof(T));
      values[i] = static_cast<double>(stored);
    }
  });
  return values;
}

}  // namespace convfuzz

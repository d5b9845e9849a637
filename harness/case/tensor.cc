#include "harness/case/tensor.h"

#include <Eigen/Core>
#include <bit>
#include <cstring>
#include <type_traits>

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

Tensor Tensor::From(DType type, Dims shape, std::span<const double> values) {
  Tensor tensor{type, std::move(shape), std::vector<std::byte>(values.size() * Facts(type).bytes)};
  WithStorage(type, [&]<typename T>(T) {
    using Via = std::conditional_t<std::is_integral_v<T>, T, float>;
    std::byte* out = tensor.bytes.data();
    for (size_t i = 0; i < values.size(); ++i) {
      const T stored{static_cast<Via>(values[i])};
      std::memcpy(out + i * sizeof(T), &stored, sizeof(T));
    }
  });
  return tensor;
}

std::vector<double> Tensor::Values() const {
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

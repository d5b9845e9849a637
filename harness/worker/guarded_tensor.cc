#include "harness/worker/guarded_tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "harness/case/graph.h"

namespace convfuzz {
namespace {

int64_t Extent(const Dims& shape, const Dims& strides) {
  if (Elements(shape) == 0) return 0;
  int64_t last = 0;
  for (size_t i = 0; i < shape.size(); ++i) last += (shape[i] - 1) * strides[i];
  return last + 1;
}

// Copies between `dense`, in logical order, and `strided`. Returns the end of the dense part.
template <size_t kBytes, bool kToStrided, typename Dense, typename Strided>
Dense* Copy(Dense* dense, Strided* strided, const Dims& shape, const Dims& strides, size_t dim) {
  const int64_t count = shape[dim];
  const int64_t step = strides[dim] * static_cast<int64_t>(kBytes);
  if (dim + 1 < shape.size()) {
    for (int64_t i = 0; i < count; ++i) {
      dense = Copy<kBytes, kToStrided>(dense, strided + i * step, shape, strides, dim + 1);
    }
    return dense;
  }
  for (int64_t i = 0; i < count; ++i, dense += kBytes) {
    if constexpr (kToStrided) {
      std::memcpy(strided + i * step, dense, kBytes);
    } else {
      std::memcpy(dense, strided + i * step, kBytes);
    }
  }
  return dense;
}

template <bool kToStrided, typename Dense, typename Strided>
void Copy(DType type, Dense* dense, Strided* strided, const Dims& shape, const Dims& strides) {
  if (Elements(shape) == 0) return;
  const int bytes = Facts(type).bytes;
  if (bytes == 1) Copy<1, kToStrided>(dense, strided, shape, strides, 0);
  if (bytes == 2) Copy<2, kToStrided>(dense, strided, shape, strides, 0);
  if (bytes == 4) Copy<4, kToStrided>(dense, strided, shape, strides, 0);
}

}  // namespace

Dims Strides(const Dims& shape, Order order, int64_t channel_gap, int64_t row_gap) {
  Dims strides(shape.size());
  int64_t stride = 1;
  const auto place = [&](size_t dim) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(1, shape[dim]) + (dim == 1 ? channel_gap : 0) +
              (dim > 1 && dim + 1 == shape.size() ? row_gap : 0);
  };
  const bool channels_last = order == Order::kChannelsLast && shape.size() > 1;
  if (channels_last) place(1);
  for (size_t dim = shape.size(); dim-- > 0;) {
    if (dim != 1 || !channels_last) place(dim);
  }
  return strides;
}

GuardedTensor::GuardedTensor(const char* name, DType type, Dims shape, Dims strides,
                             const GuardedBuffer::Placement& placement)
    : type_(type),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      buffer_(name, Extent(shape_, strides_) * Facts(type).bytes, type, placement) {}

GuardedTensor GuardedTensor::Input(const char* name, const Tensor& tensor, Dims strides,
                                   const GuardedBuffer::Placement& placement) {
  GuardedTensor input(name, tensor.type, tensor.shape, std::move(strides), placement);
  input.Write(tensor);
  input.original_ = input.Fingerprint();
  return input;
}

GuardedTensor GuardedTensor::Output(const char* name, DType type, Dims shape, Dims strides,
                                    const GuardedBuffer::Placement& placement) {
  return {name, type, std::move(shape), std::move(strides), placement};
}

size_t GuardedTensor::Fingerprint() const {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(data()), size()});
}

void GuardedTensor::Write(const Tensor& tensor) {
  Copy<true>(type_, tensor.bytes.data(), data(), shape_, strides_);
}

Tensor GuardedTensor::Read() const {
  Tensor tensor{type_, shape_, std::vector<std::byte>(Elements(shape_) * Facts(type_).bytes)};
  Copy<false>(type_, tensor.bytes.data(), data(), shape_, strides_);
  return tensor;
}

Answer<void> GuardedTensor::CheckIntact() const {
  if (auto damage = buffer_.FindDamage()) return Refuse(Status::kMemory, *std::move(damage));
  if (original_) {
    if (Fingerprint() == *original_) return {};
    return Refuse(Status::kMemory, fmt::format("wrote into the {}", buffer_.name()));
  }
  if (Extent(shape_, strides_) <= Elements(shape_)) return {};
  std::vector<std::byte> clean(size());
  Poison(clean.data(), clean.size(), type_);
  Copy<true>(type_, Read().bytes.data(), clean.data(), shape_, strides_);
  if (std::ranges::equal(clean, std::span(data(), size()))) return {};
  return Refuse(Status::kMemory, fmt::format("wrote into the gaps of the {}", buffer_.name()));
}

}  // namespace convfuzz

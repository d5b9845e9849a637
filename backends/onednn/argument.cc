#include "backends/onednn/argument.h"

#include <algorithm>

namespace convfuzz::onednn {

std::string_view TypeName(DType type) {
  constexpr auto kNames = NameList("f32", "f16", "bf16", "s8", "u8", "undef", "undef", "s32");
  static_assert(kNames.size() == NamesOf(DType{}).size());
  return kNames[static_cast<size_t>(type)];
}

std::string Argument::Variable() const { return step ? name + std::to_string(*step) : name; }

Argument Argument::As(Slot::Role role) const {
  Argument same = *this;
  same.slot = {role};
  return same;
}

Dims Argument::Listed(Dims dims) const {
  if (swapped) std::swap(dims[*swapped], dims[*swapped + 1]);
  return dims;
}

// oneDNN's size for a strided tensor includes the gap after its last element, so it may read that.
GuardedBuffer::Placement Argument::Placement(GuardSide side) const {
  if (Elements(shape) == 0) return {side};
  int64_t size = 1;
  int64_t extent = 1;
  for (size_t i = 0; i < strides.size(); ++i) {
    if (shape[i] > 1) size = std::max(size, shape[i] * strides[i]);
    extent += (shape[i] - 1) * strides[i];
  }
  return {side, static_cast<size_t>((size - extent) * Facts(type).bytes)};
}

}  // namespace convfuzz::onednn

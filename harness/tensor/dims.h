// Shapes, and the rectangular parts of them.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace convfuzz {

using Dims = std::vector<int64_t>;

// Saturates at INT64_MAX.
inline int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

// The product of `dims`, saturating at INT64_MAX.
inline int64_t Elements(const Dims& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) count = Times(count, dim);
  return count;
}

// The coordinates of the element that is number `flat` in logical order, and the reverse.
inline Dims IndexOf(int64_t flat, const Dims& shape) {
  Dims index(shape.size());
  for (size_t dim = shape.size(); dim-- > 0; flat /= shape[dim]) index[dim] = flat % shape[dim];
  return index;
}

inline int64_t FlatOf(const Dims& index, const Dims& shape) {
  int64_t flat = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) flat = flat * shape[dim] + index[dim];
  return flat;
}

struct Box {
  Dims first;
  Dims shape;

  bool operator==(const Box&) const = default;
};

}  // namespace convfuzz

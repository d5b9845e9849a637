// A tensor as a view of other memory, as a permute, a slice or an expand gives it.
#pragma once

#include "harness/format/schema.h"
#include "harness/tensor/dims.h"

namespace convfuzz {

struct View {
  // The logical dimensions from outermost to innermost in memory. None leaves them in order.
  Dims order;
  // The innermost takes every `step`-th element. With 0, all elements are one element of memory.
  int64_t step = 1;

  // In elements, for each logical dimension.
  Dims Strides(const Dims& shape) const {
    Dims strides(shape.size());
    int64_t stride = step;
    for (size_t place = shape.size(); place-- > 0;) {
      const size_t dim = order.empty() ? place : order[place];
      strides[dim] = stride;
      stride *= shape[dim] > 0 ? shape[dim] : 1;
    }
    return strides;
  }
  static constexpr auto Schema() {
    return std::tuple(Key("order", &View::order), Key("step", &View::step));
  }
  bool operator==(const View&) const = default;
};

}  // namespace convfuzz

// What a backend is given in place of a valid case's arguments, to see that it checks them.
#pragma once

#include <optional>

#include "harness/nodes/convolution.h"

namespace convfuzz {

struct Invalid {
  std::optional<int64_t> out_channels;
  std::optional<PerAxis> kernel;
  std::optional<PerAxis> stride;
  std::optional<PerAxis> dilation;
  std::optional<PerAxis> padding;
  std::optional<PerAxis> output_padding;
  std::optional<int64_t> groups;
  // The problem's tensors have these shapes.
  std::optional<Dims> input_shape;
  std::optional<Dims> weight_shape;
  std::optional<Dims> bias_shape;

  // Every number that it gives as an argument.
  Dims Numbers() const;
  // Whether any list is neither one value nor one for each of `rank` axes.
  bool HasWrongLength(size_t rank) const;

  static constexpr auto Schema() {
    return std::tuple(
        Key("out_channels", &Invalid::out_channels), Key("kernel", &Invalid::kernel),
        Key("stride", &Invalid::stride), Key("dilation", &Invalid::dilation),
        Key("padding", &Invalid::padding), Key("output_padding", &Invalid::output_padding),
        Key("groups", &Invalid::groups), Key("input_shape", &Invalid::input_shape),
        Key("weight_shape", &Invalid::weight_shape), Key("bias_shape", &Invalid::bias_shape));
  }
  bool operator==(const Invalid&) const = default;
};

struct Case;

// Whether no reading of the replaced arguments gives a convolution, so that it must be declined.
bool IsMeaningless(const Case& c);

// A valid case on the same tensors that means the same, if one is known.
std::optional<Case> ValidEquivalent(const Case& c);

}  // namespace convfuzz

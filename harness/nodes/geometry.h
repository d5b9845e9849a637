// A convolution in plain numbers, whatever its spelling.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/format/schema.h"
#include "harness/tensor/dims.h"

namespace convfuzz {

struct Axis {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;   // 1 is dense.
  int64_t pad_begin = 0;  // When transposed, padding crops the output.
  int64_t pad_end = 0;
  int64_t output_padding = 0;
  int64_t output = 1;  // 0 when the convolution is impossible.

  int64_t span() const { return dilation * (kernel - 1) + 1; }
  // Sets `output` from the rest.
  void Resolve(bool transposed);
  // The input position that a tap of the kernel joins to an output position, or -1 for none.
  int64_t Source(bool transposed, int64_t position, int64_t tap) const {
    int64_t source = position * stride + tap * dilation - pad_begin;
    if (transposed) {
      const int64_t spread = position + pad_begin - tap * dilation;
      source = spread % stride == 0 ? spread / stride : -1;
    }
    return source >= 0 && source < input ? source : -1;
  }
  static constexpr auto Schema() {
    return std::tuple(Key("input", &Axis::input), Key("kernel", &Axis::kernel),
                      Key("stride", &Axis::stride), Key("dilation", &Axis::dilation),
                      Key("pad_begin", &Axis::pad_begin), Key("pad_end", &Axis::pad_end),
                      Key("output_padding", &Axis::output_padding), Key("output", &Axis::output));
  }
  bool operator==(const Axis&) const = default;
};

// One convolution on one input shape.
struct Geometry {
  bool transposed = false;
  int64_t batch = 1;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  std::vector<Axis> axes;

  int64_t group_in() const { return in_channels / groups; }
  int64_t group_out() const { return out_channels / groups; }
  // One field of every axis, as in `Each(&Axis::stride)`.
  Dims Each(int64_t Axis::* field) const;
  // The product of those, saturating at INT64_MAX.
  int64_t Volume(int64_t Axis::* field) const;
  Dims InputShape() const;
  Dims OutputShape() const;
  // PyTorch's order: [out, in / groups, kernel...], or [in, out / groups, kernel...] if transposed.
  Dims WeightShape() const;
  // The output channel that the weight at this flat index feeds.
  int64_t ChannelOfWeight(int64_t index) const;
  // K: the most products that one output sums.
  int64_t Taps() const;
  bool IsPossible() const;
  static constexpr auto Schema() {
    using enum Presence;
    return std::tuple(Key("transposed", &Geometry::transposed).As<ByHand>(),
                      Key("batch", &Geometry::batch).As<ByHand>(),
                      Key("in_channels", &Geometry::in_channels, kAlways),
                      Key("out_channels", &Geometry::out_channels, kAlways),
                      Key("groups", &Geometry::groups, kAlways),
                      Key("axes", &Geometry::axes, kAlways));
  }
  bool operator==(const Geometry&) const = default;
};

}  // namespace convfuzz

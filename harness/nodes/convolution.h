// The convolution under test, with each argument exactly as it was spelled.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "harness/format/names.h"
#include "harness/nodes/geometry.h"

namespace convfuzz {

using PadPair = std::array<int64_t, 2>;  // Before and after, on one axis.

enum class Op : uint8_t { kConv, kConvTranspose };
constexpr auto NamesOf(Op) { return NameList("conv", "conv_transpose"); }

// An argument with a value per spatial axis, spelled `3`, `[3]` or `[3, 2]`.
struct PerAxis {
  Dims values;
  bool is_list = false;

  static PerAxis Scalar(int64_t value) { return {{value}, false}; }
  static PerAxis List(Dims values) { return {std::move(values), true}; }
  int64_t operator[](size_t axis) const { return values[values.size() == 1 ? 0 : axis]; }
  static constexpr auto Schema() {
    return std::tuple(Key("values", &PerAxis::values), Key("is_list", &PerAxis::is_list));
  }
  bool operator==(const PerAxis&) const = default;
};

enum class PaddingKind : uint8_t { kSymmetric, kPairs, kValid, kSame, kSameUpper, kSameLower };
constexpr auto NamesOf(PaddingKind) {
  return NameList("symmetric", "pairs", "valid", "same", "same_upper", "same_lower");
}

struct Padding {
  PaddingKind kind = PaddingKind::kSymmetric;
  PerAxis symmetric = PerAxis::Scalar(0);  // Only for kSymmetric.
  std::vector<PadPair> pairs;              // Only for kPairs.

  static Padding Symmetric(PerAxis amount) { return {.symmetric = std::move(amount)}; }
  static Padding Pairs(std::vector<PadPair> pairs) {
    return {.kind = PaddingKind::kPairs, .pairs = std::move(pairs)};
  }
  // Whether the amount follows from the input's size.
  bool IsAutomatic() const { return kind >= PaddingKind::kSame; }
  static constexpr auto Schema() {
    return std::tuple(Key("kind", &Padding::kind), Key("symmetric", &Padding::symmetric),
                      Key("pairs", &Padding::pairs));
  }
  bool operator==(const Padding&) const = default;
};

class Rules;

namespace node {

struct Convolution {
  Op op = Op::kConv;
  int64_t out_channels = 1;
  PerAxis kernel = PerAxis::Scalar(1);
  PerAxis stride = PerAxis::Scalar(1);
  PerAxis dilation = PerAxis::Scalar(1);
  Padding padding;
  std::vector<PerAxis> output_padding = {PerAxis::Scalar(0)};  // One for all inputs, or one each.
  int64_t groups = 1;
  bool bias = false;

  bool transposed() const { return op == Op::kConvTranspose; }
  const PerAxis& OutputPadding(size_t input) const {
    return output_padding[output_padding.size() == 1 ? 0 : input];
  }
  // `shape` is that of the case's input number `input`, after any pad.
  Geometry GeometryOn(const Dims& shape, size_t input) const;
  void Check(Rules& rules, const std::vector<Dims>& inputs) const;
  bool operator==(const Convolution&) const = default;
};

}  // namespace node
}  // namespace convfuzz

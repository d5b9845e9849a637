// Element types, and the facts about each that the rest of the program derives from.
#pragma once

#include <cstdint>

#include "harness/format/names.h"

namespace convfuzz {

// kQint8Dynamic is only ever a case's input type: the tensor is f32, and the backend quantizes it.
enum class DType : uint8_t { kF32, kF16, kBf16, kQint8, kQuint8, kQint16, kQint8Dynamic, kInt32 };
constexpr auto NamesOf(DType) {
  return NameList("f32", "f16", "bf16", "qint8", "quint8", "qint16", "qint8_dynamic", "int32");
}

struct DTypeFacts {
  int bytes;
  int precision;     // Significand bits, the hidden one included; 0 for integer codes.
  int min_exponent;  // The smallest normal number is 2^min_exponent.
  double min;
  double max;
};

constexpr DTypeFacts Facts(DType type) {
  switch (type) {
    case DType::kF16:
      return {2, 11, -14, -65504, 65504};
    case DType::kBf16:
      return {2, 8, -126, -0x1.fep127, 0x1.fep127};
    case DType::kQint8:
      return {1, 0, 0, -128, 127};
    case DType::kQuint8:
      return {1, 0, 0, 0, 255};
    case DType::kQint16:
      return {2, 0, 0, -32768, 32767};
    case DType::kInt32:
      return {4, 0, 0, -2147483648.0, 2147483647};
    case DType::kF32:
    case DType::kQint8Dynamic:
      break;
  }
  return {4, 24, -126, -0x1.fffffep127, 0x1.fffffep127};
}

// Whether elements are integer codes that a scale and a zero point turn into real numbers.
constexpr bool IsCoded(DType type) { return Facts(type).precision == 0; }

// Whether a convolution with this input type multiplies integers.
constexpr bool IsQuantized(DType type) { return IsCoded(type) || type == DType::kQint8Dynamic; }

}  // namespace convfuzz

#include "backends/planted/arithmetic.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>

namespace convfuzz::planted {
namespace {

constexpr auto kModes = std::to_array<Mode>({
    {"plain", {}},
    {"reversed", {.summation = Summation::kReversed}},
    {"pairwise", {.summation = Summation::kPairwise}},
    {"fma", {.summation = Summation::kFma}},
    {"winograd", {.summation = Summation::kWinograd}},
    {"f16_sums", {.summation = Summation::kHalf}},
    {"int16_pairs", {.summation = Summation::kInt16Pairs}},
    {"unfused", {.stores_every_step = true}},
    {"fixed31", {.multiplier_bits = 31, .stores_every_step = true}},
    {"fixed24", {.multiplier_bits = 24, .stores_every_step = true}},
    {"fixed15", {.multiplier_bits = 15, .stores_every_step = true}},
    {"two_roundings", {.multiplier_bits = 31, .rounds_twice = true, .stores_every_step = true}},
});

// The largest row sum of |A| ((|G| 1) * (|B| 1)) for F(4, 3): 5 + 5 + 14 + 14 + 10.
constexpr double kWinogradGrowth = 48;

float SumPairwise(std::span<const float> x, std::span<const float> w) {
  if (x.size() == 1) return x[0] * w[0];
  const size_t half = x.size() / 2;
  return SumPairwise(x.first(half), w.first(half)) + SumPairwise(x.subspan(half), w.subspan(half));
}

// `value / 2^shift`, with ties rounded up.
__int128 ShiftRounding(__int128 value, int shift) {
  if (shift <= 0) return value * (__int128{1} << std::min(-shift, 32));
  return shift > 120 ? 0 : (value + (__int128{1} << (shift - 1))) >> shift;
}

}  // namespace

std::span<const Mode> AllModes() { return kModes; }

Numerics Declare(const Arithmetic& arithmetic) {
  Numerics numerics;
  if (arithmetic.summation == Summation::kWinograd) numerics.winograd_growth = kWinogradGrowth;
  numerics.spreads_special = numerics.winograd_growth > 0;
  if (arithmetic.summation == Summation::kHalf) numerics.accumulator = DType::kF16;
  numerics.narrow_int8 = arithmetic.summation == Summation::kInt16Pairs;
  if (numerics.narrow_int8) numerics.halves_weights = false;
  if (arithmetic.multiplier_bits > 0) numerics.requantization_bits = arithmetic.multiplier_bits;
  numerics.rounds_twice = arithmetic.rounds_twice;
  if (numerics != Numerics{}) numerics.source = "convfuzz, backends/planted/arithmetic.cc";
  return numerics;
}

float RoundTo(DType type, float value) {
  if (type == DType::kF16) return static_cast<float>(Eigen::half(value));
  if (type == DType::kBf16) return static_cast<float>(Eigen::bfloat16(value));
  return value;
}

float SumFloats(Summation summation, std::span<const float> x, std::span<const float> w,
                float bias) {
  float sum = bias;
  switch (summation) {
    case Summation::kReversed:
      sum = 0;
      for (size_t i = x.size(); i-- > 0;) sum += x[i] * w[i];
      return sum + bias;
    case Summation::kPairwise:
      return SumPairwise(x, w) + bias;
    case Summation::kFma:
      for (size_t i = 0; i < x.size(); ++i) sum = std::fma(x[i], w[i], sum);
      return sum;
    case Summation::kHalf:
      for (size_t i = 0; i < x.size(); ++i) {
        sum = RoundTo(DType::kF16, sum + RoundTo(DType::kF16, x[i] * w[i]));
      }
      return sum;
    default:
      for (size_t i = 0; i < x.size(); ++i) sum += x[i] * w[i];
      return sum;
  }
}

int64_t SumCodes(std::span<const float> x, std::span<const float> w) {
  int64_t sum = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    sum += static_cast<int64_t>(x[i]) * static_cast<int64_t>(w[i]);
  }
  return sum;
}

int64_t SaturationLoss(std::span<const float> x, int x_offset, std::span<const float> w,
                       int w_offset) {
  const auto product = [&](size_t i) {
    return (static_cast<int>(x[i]) + x_offset) * (static_cast<int>(w[i]) + w_offset);
  };
  int64_t loss = 0;
  for (size_t i = 0; i + 1 < x.size(); i += 2) {
    const int pair = product(i) + product(i + 1);
    loss += pair - std::clamp(pair, -32768, 32767);
  }
  return loss;
}

double Requantize(const Arithmetic& arithmetic, int64_t accumulator, double multiplier) {
  const int bits = arithmetic.multiplier_bits;
  if (bits == 0) return std::rint(static_cast<float>(accumulator) * static_cast<float>(multiplier));
  int exponent = 0;
  const int64_t significand = std::llround(std::ldexp(std::frexp(multiplier, &exponent), bits));
  const __int128 product = __int128{accumulator} * significand;
  if (!arithmetic.rounds_twice || exponent >= 0) {
    return static_cast<double>(ShiftRounding(product, bits - exponent));
  }
  // As gemmlowp: a rounding high multiply, then a shift that rounds ties away from zero.
  const __int128 high = ShiftRounding(product, bits);
  return static_cast<double>(high < 0 ? -ShiftRounding(-high, -exponent)
                                      : ShiftRounding(high, -exponent));
}

}  // namespace convfuzz::planted

#include "oracles/enclosure.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "oracles/rounding.h"
#include "oracles/specials.h"

namespace convfuzz {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// An integer sum is rounded when it becomes a float, when its two scales are multiplied and
// applied, and when the bias is scaled and added.
constexpr int kRoundingsOfAnIntegerSum = 6;
// Three two-dimensional transforms, of at most eight terms on each axis.
constexpr int kRoundingsOfWinograd = 48;

DType SumType(const Arithmetic& arithmetic) { return arithmetic.accumulator.value_or(DType::kF32); }

// The relative error of `count` roundings in a row: (1 + u)^count - 1.
double Compound(int64_t count, const Arithmetic& arithmetic) {
  return std::expm1(count * std::log1p(UnitRoundoff(SumType(arithmetic), arithmetic.numerics)));
}

// The largest power of two that divides every value.
double Grain(const std::vector<double>& values) {
  int lowest = 2000;
  for (const double value : values) {
    const auto bits = std::bit_cast<uint64_t>(value);
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) + std::countr_zero(bits | 1ULL << 52);
    lowest = std::min(lowest, value == 0 ? lowest : exponent);
  }
  return std::ldexp(1, std::min(lowest - 1075, 200));
}

// Whether multiples of `grain` up to `magnitude` are all normal numbers of `type`.
bool HoldsExactly(DType type, double grain, double magnitude) {
  const DTypeFacts facts = Facts(type);
  return magnitude <= std::min(facts.max, std::ldexp(grain, facts.precision)) &&
         grain >= std::ldexp(1, facts.min_exponent);
}

// Each element's magnitude: its value's, plus its interval's radius if `with_radius`.
std::vector<double> Magnitudes(const Enclosure& tensor, bool with_radius) {
  std::vector<double> magnitudes(tensor.value.size());
  for (size_t i = 0; i < magnitudes.size(); ++i) {
    const double value = tensor.value[i];
    const double radius = std::max(value - tensor.Low(i), tensor.High(i) - value);
    magnitudes[i] = std::abs(value) + (with_radius ? radius : 0);
  }
  return magnitudes;
}

// Calls `visit(index, channel)` for each element of an [N, C, spatial...] tensor.
template <typename Visit>
void ForEachElement(const Enclosure& tensor, Visit visit) {
  if (tensor.value.empty()) return;
  const size_t plane = tensor.value.size() / tensor.shape[0] / tensor.shape[1];
  for (size_t i = 0, channel = 0; i < tensor.value.size();) {
    for (const size_t end = i + plane; i < end; ++i) visit(i, channel);
    if (std::cmp_equal(++channel, tensor.shape[1])) channel = 0;
  }
}

// With each element rounded either way to that many bits. Exact data stays as it is.
Enclosure Shortened(Enclosure tensor, int bits) {
  const auto to_bits = [bits](double x, double (*round)(double)) {
    const double unit = x == 0 ? 1 : std::ldexp(1, std::ilogb(x) + 1 - bits);
    return round(x / unit) * unit;
  };
  tensor.Unfold();
  for (double& low : tensor.low) low = to_bits(low, std::floor);
  for (double& high : tensor.high) high = to_bits(high, std::ceil);
  tensor.Fold();
  return tensor;
}

// An upper bound on any output's sum of product magnitudes, without computing them all.
double RoughMagnitude(const Geometry& conv, const Enclosure& input, const Enclosure& weight) {
  const int64_t window = conv.Volume(&Axis::kernel);
  const int64_t run = conv.transposed ? window : conv.Taps();
  std::vector<double> sums(conv.out_channels);
  for (int64_t first = 0; first < std::ssize(weight.value); first += run) {
    double& sum = sums[conv.ChannelOfWeight(first)];
    for (int64_t i = first; i < first + run; ++i) sum += std::abs(weight.value[i]);
  }
  return Largest(sums) * Largest(input.value);
}

}  // namespace

Enclosure Dequantize(const Tensor& tensor, const Geometry* conv) {
  Enclosure real{tensor.shape, tensor.Values()};
  if (!IsCoded(tensor.type)) {
    const double smallest = std::ldexp(1, Facts(tensor.type).min_exponent);
    const auto is_subnormal = [&](double x) { return std::abs(x) < smallest && x != 0; };
    // Rounding what is already of the type only lets a subnormal be flushed.
    if (std::ranges::any_of(real.value, is_subnormal)) RoundToFloat(real, tensor.type, {});
    return real;
  }
  const Quantization& q = tensor.quantization;
  const size_t run = q.scales.size() == 1 ? real.value.size() : conv->Volume(&Axis::kernel);
  for (size_t first = 0; first < real.value.size(); first += run) {
    const double scale = q.Scale(q.scales.size() == 1 ? 0 : conv->ChannelOfWeight(first));
    for (size_t i = first; i < first + run; ++i) {
      real.value[i] = (real.value[i] - q.zero_point) * scale;
    }
  }
  return real;
}

double UnitRoundoff(DType type, const Numerics& numerics) {
  return std::ldexp(1, (numerics.rounds_either_way ? 1 : 0) - Facts(type).precision);
}

bool SumsExactly(const std::vector<double>& values, double magnitude, DType type) {
  return HoldsExactly(type, Grain(values), magnitude);
}

double Largest(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values)
    largest = std::max(largest, std::abs(value) < kInfinity ? std::abs(value) : 0);
  return largest;
}

void Enclosure::Unfold() {
  if (IsPoint()) low = high = value;
}

void Enclosure::Fold() {
  if (low != value || high != value) return;
  low.clear();
  high.clear();
}

void Enclosure::Include(const Enclosure& other) {
  if (other.IsPoint() && other.value == value) return;
  Unfold();
  for (size_t i = 0; i < value.size(); ++i) {
    low[i] = std::min(low[i], other.Low(i));
    high[i] = std::max(high[i], other.High(i));
  }
}

Enclosure Convolve(const Geometry& conv, const Enclosure& input, const Enclosure& weight,
                   const Enclosure* bias, const Arithmetic& arithmetic, bool keep_magnitude) {
  if (HasSpecials(input) || HasSpecials(weight) || (bias != nullptr && HasSpecials(*bias))) {
    const std::optional<Enclosure> finite_bias =
        bias != nullptr ? std::optional(FinitePart(*bias)) : std::nullopt;
    Enclosure output = Convolve(conv, FinitePart(input), FinitePart(weight),
                                finite_bias ? &*finite_bias : nullptr, arithmetic, keep_magnitude);
    AddSpecials(conv, input, weight, bias, arithmetic, output);
    return output;
  }
  if (const int bits = arithmetic.numerics.operand_bits; bits > 0) {
    Arithmetic after = arithmetic;
    after.numerics.operand_bits = 0;
    return Convolve(conv, Shortened(input, bits), Shortened(weight, bits), bias, after,
                    keep_magnitude);
  }
  const auto sum = [&](const std::vector<double>& x, const std::vector<double>& w,
                       const std::vector<double>& b) {
    Enclosure result{conv.OutputShape(), arithmetic.reference(conv, x, w)};
    if (!b.empty()) ForEachElement(result, [&](size_t i, size_t c) { result.value[i] += b[c]; });
    return result;
  };
  static const Enclosure no_bias;
  const Enclosure& b = bias != nullptr ? *bias : no_bias;
  const auto magnitudes = [&](bool with_radius) {
    return sum(Magnitudes(input, with_radius), Magnitudes(weight, with_radius),
               Magnitudes(b, with_radius))
        .value;
  };
  Enclosure output = sum(input.value, weight.value, b.value);
  const int64_t terms = conv.Taps() + 1;
  // A float backend may first round each operand, as when it dequantizes one.
  output.sum_error =
      Compound(arithmetic.accumulator ? terms + 2 : kRoundingsOfAnIntegerSum, arithmetic);

  const bool points = input.IsPoint() && weight.IsPoint() && b.IsPoint();
  const double growth = arithmetic.numerics.winograd_growth;
  const double grain = std::min(Grain(input.value) * Grain(weight.value), Grain(b.value));
  const auto is_exact = [&](double magnitude) {
    return points && growth <= 0 && !arithmetic.numerics.inexact_scales &&
           HoldsExactly(SumType(arithmetic), grain, magnitude);
  };
  if (!keep_magnitude && is_exact(RoughMagnitude(conv, input, weight) + Largest(b.value))) {
    return output;
  }
  output.magnitude = magnitudes(true);
  if (is_exact(Largest(output.magnitude))) return output;

  const DTypeFacts facts = Facts(SumType(arithmetic));
  // Each product and each partial sum may be flushed to zero.
  const double flushed = 2 * terms * std::ldexp(1, facts.min_exponent);
  // Winograd mixes a whole tile into each output, so its error follows the largest operands.
  const double transformed =
      growth <= 0 ? 0
                  : Compound(conv.group_in() + kRoundingsOfWinograd, arithmetic) * growth *
                        conv.group_in() * Largest(input.value) * Largest(weight.value);
  const std::vector<double> nominal = points ? output.magnitude : magnitudes(false);
  output.Widen([&](size_t i) {
    const double magnitude = output.magnitude[i];
    const double rounded = magnitude == 0 ? 0 : output.sum_error * magnitude + flushed;
    if (magnitude > facts.max) return kInfinity;
    return std::max(0.0, magnitude - nominal[i]) + rounded + transformed;
  });
  return output;
}

void PadWith(Enclosure& tensor, const node::Pad& step) {
  for (size_t axis = 0; axis < step.padding.size(); ++axis) {
    const auto [begin, end] = step.padding[axis];
    const int64_t size = tensor.shape[2 + axis];
    const int64_t inner = Elements({tensor.shape.begin() + 3 + axis, tensor.shape.end()});
    for (std::vector<double>* values : {&tensor.value, &tensor.low, &tensor.high}) {
      std::vector<double> padded;
      for (auto row = values->begin(); row != values->end(); row += size * inner) {
        for (int64_t i = -begin; i < size + end; ++i) {
          const int64_t source = step.Source(i, size);
          padded.resize(padded.size() + inner);
          if (source >= 0) std::copy_n(row + source * inner, inner, padded.end() - inner);
        }
      }
      *values = std::move(padded);
    }
    tensor.shape[2 + axis] += begin + end;
  }
}

void MapThrough(Enclosure& tensor, const Curve& curve, const Arithmetic& arithmetic) {
  const double unit = UnitRoundoff(arithmetic.storage, arithmetic.numerics);
  tensor.Unfold();
  tensor.magnitude.resize(tensor.value.size());
  for (size_t i = 0; i < tensor.value.size(); ++i) {
    double low = kInfinity;
    double high = -kInfinity;
    const auto include = [&](double x) {
      // The limit at an overflow, and not infinity times zero.
      const double finite = std::clamp(x, -0x1p200, 0x1p200);
      const double value = curve.value(finite);
      const double error = unit * curve.error(finite);
      low = std::min(low, value - error);
      high = std::max(high, value + error);
    };
    include(tensor.low[i]);
    include(tensor.high[i]);
    for (const double turn : curve.turns) {
      if (turn > tensor.low[i] && turn < tensor.high[i]) include(turn);
    }
    const auto beyond = [](double x) { return std::abs(x) > 0x1p150 ? x * kInfinity : x; };
    const bool has_numbers = !std::isnan(tensor.low[i]);
    const bool may_be_nan =
        std::isnan(curve.value(tensor.low[i])) || tensor.high[i] - tensor.low[i] == kInfinity;
    tensor.value[i] = may_be_nan ? NAN : curve.value(tensor.value[i]);
    tensor.low[i] = has_numbers ? beyond(low) : NAN;
    tensor.high[i] = has_numbers ? beyond(high) : NAN;
    // No later addend can be folded through it into the sum.
    tensor.magnitude[i] = tensor.FiniteMagnitude(i);
  }
  tensor.Fold();
}

void Add(Enclosure& sum, const Enclosure& addend, const Arithmetic& arithmetic) {
  const double grain = std::min(Grain(sum.value), Grain(addend.value));
  if (!addend.IsPoint()) sum.Unfold();
  const bool per_channel = addend.shape.size() == 1;
  ForEachElement(sum, [&](size_t i, size_t channel) {
    const size_t j = per_channel ? channel : i;
    sum.value[i] += addend.value[j];
    sum.magnitude[i] += std::max(-addend.Low(j), addend.High(j));
    if (sum.IsPoint()) return;
    sum.low[i] += addend.Low(j);
    sum.high[i] += addend.High(j);
  });
  const double largest = Largest(sum.magnitude);
  if (sum.IsPoint() && HoldsExactly(SumType(arithmetic), grain, largest) &&
      HoldsExactly(arithmetic.storage, grain, largest)) {
    return;
  }
  // The addend may start the sum, be folded into a stored bias, or be rescaled in fixed point.
  const double error = sum.sum_error + UnitRoundoff(arithmetic.storage, arithmetic.numerics) +
                       std::ldexp(1, 1 - arithmetic.numerics.requantization_bits);
  sum.Widen([&](size_t i) { return error * sum.magnitude[i]; });
}

void ScaleChannels(Enclosure& sum, const std::vector<double>& factors,
                   const Arithmetic& arithmetic) {
  const bool powers_of_two = std::ranges::all_of(
      factors, [](double factor) { return std::abs(factor) == Grain({factor}); });
  // An add, a square root (or a reciprocal one, to 2 ulps), a division and two multiplications.
  double error = 8 * UnitRoundoff(DType::kF32, arithmetic.numerics);
  if (!powers_of_two) error += 2 * UnitRoundoff(arithmetic.storage, arithmetic.numerics);
  sum.Unfold();
  ForEachElement(sum, [&](size_t i, size_t channel) {
    const double factor = factors[channel];
    sum.value[i] *= factor;
    sum.magnitude[i] *= std::abs(factor);
    sum.low[i] *= factor;
    sum.high[i] *= factor;
    if (factor < 0) std::swap(sum.low[i], sum.high[i]);
  });
  sum.Widen([&](size_t i) { return error * sum.magnitude[i]; });
}

}  // namespace convfuzz

#include "oracles/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace convfuzz {
namespace {

// Adding and subtracting this rounds a double to an integer, ties to even, with no library call.
double Nearest(double value) {
  constexpr double kShift = 0x1.8p52;
  return std::abs(value) < 0x1p51 ? value + kShift - kShift : value;
}

double Floor(double value) {
  const double nearest = Nearest(value);
  return nearest > value ? nearest - 1 : nearest;
}

double Ceil(double value) { return -Floor(-value); }

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

bool IsPowerOfTwo(double value) { return std::bit_cast<uint64_t>(value) << 12 == 0; }

}  // namespace

double RoundToFloat(double value, DType type, Direction direction) {
  if (!std::isfinite(value)) return value;
  const DTypeFacts facts = Facts(type);
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  const int last_place = std::max(exponent, facts.min_exponent) - facts.precision + 1;
  const double steps = value * PowerOfTwo(-last_place);
  const double rounded = PowerOfTwo(last_place) * (direction == Direction::kNearest ? Nearest(steps)
                                                   : direction == Direction::kUp    ? Ceil(steps)
                                                                                    : Floor(steps));
  if (std::abs(rounded) <= facts.max) return rounded;
  const bool towards_zero = direction == (value > 0 ? Direction::kDown : Direction::kUp);
  return std::copysign(towards_zero ? facts.max : std::numeric_limits<double>::infinity(), value);
}

void RoundToFloat(Enclosure& tensor, DType type, const Numerics& numerics) {
  const double smallest = PowerOfTwo(Facts(type).min_exponent);
  const auto is_held = [&](double value) {
    return value == 0 ||
           (std::abs(value) >= smallest && RoundToFloat(value, type, Direction::kNearest) == value);
  };
  if (tensor.IsPoint() && std::ranges::all_of(tensor.value, is_held)) return;
  const bool either = numerics.rounds_either_way;
  tensor.Unfold();
  for (size_t i = 0; i < tensor.value.size(); ++i) {
    double& low = tensor.low[i];
    double& high = tensor.high[i];
    if (low > 0 && low < smallest) low = 0;
    if (high < 0 && high > -smallest) high = 0;
    low = RoundToFloat(low, type, either ? Direction::kDown : Direction::kNearest);
    high = RoundToFloat(high, type, either ? Direction::kUp : Direction::kNearest);
    tensor.value[i] = RoundToFloat(tensor.value[i], type, Direction::kNearest);
  }
  tensor.Fold();
}

Grid GridOf(DType type, const Quantization& quantization) {
  return {quantization, Facts(type).min, Facts(type).max};
}

void RoundToGrid(Enclosure& tensor, const Grid& grid, const Numerics& numerics,
                 double accumulator_unit, const Geometry* conv) {
  const double zero_point = grid.quantization.zero_point;
  const bool was_point = tensor.IsPoint();
  const bool per_channel = conv != nullptr && grid.quantization.scales.size() > 1;
  // The multiplier is rounded to its declared bits, and computed from f32 scales in up to four
  // roundings.
  const double error = PowerOfTwo(1 - numerics.requantization_bits) + 4 * 0x1p-24;
  // The first of two roundings is to 2^-shift of a step, where the multiplier is below 2^-shift.
  const double multiplier = accumulator_unit / grid.quantization.Scale();
  const double first_rounding =
      numerics.rounds_twice && multiplier > 0 ? std::min(multiplier, 0.25) : 0;
  const double origin = numerics.counts_from_lowest ? std::abs(grid.min) : 0;
  tensor.Unfold();
  for (size_t i = 0; i < tensor.value.size(); ++i) {
    const double scale = grid.quantization.Scale(per_channel ? conv->ChannelOfWeight(i) : 0);
    const auto real = [&](double steps) {
      return std::clamp(steps, grid.min - zero_point, grid.max - zero_point) * scale;
    };
    const double steps = tensor.value[i] / scale;
    tensor.value[i] = real(Nearest(steps));
    if (was_point && steps == Nearest(steps) && IsPowerOfTwo(scale) && zero_point == 0) {
      tensor.low[i] = tensor.high[i] = tensor.value[i];
      continue;
    }
    const double slack = error * (std::abs(steps) + std::abs(zero_point) + origin) + first_rounding;
    tensor.low[i] = real(Ceil(tensor.low[i] / scale - slack - 0.5));
    tensor.high[i] = real(Floor(tensor.high[i] / scale + slack + 0.5));
  }
  tensor.Fold();
}

}  // namespace convfuzz

// A tensor of real numbers, each with the interval that holds every answer a correct backend can
// give. All tolerance is derived here, by interval arithmetic; where the data makes a step exact,
// the interval is a point. docs/numerics.md has the derivations.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "harness/worker/execution.h"
#include "oracles/reference.h"

namespace convfuzz {

// A NaN is admitted where `value` is one, and no number is where the interval's ends are.
struct Enclosure {
  Dims shape;
  std::vector<double> value;
  std::vector<double> low;  // Both are empty when every interval is a point.
  std::vector<double> high;
  // For a sum that a later add may be folded into: the sum of its terms' magnitudes, and the
  // relative error of adding them in any order.
  std::vector<double> magnitude;
  double sum_error = 0;

  bool IsPoint() const { return low.empty(); }
  double Low(size_t i) const { return IsPoint() ? value[i] : low[i]; }
  double High(size_t i) const { return IsPoint() ? value[i] : high[i]; }
  // The larger of its interval's finite ends, or 0.
  double FiniteMagnitude(size_t i) const {
    return std::max(std::isfinite(Low(i)) ? std::abs(Low(i)) : 0,
                    std::isfinite(High(i)) ? std::abs(High(i)) : 0);
  }
  // Gives every element an interval of its own, if it had none.
  void Unfold();
  // The reverse, if every interval is a point.
  void Fold();
  // Grows each interval by `radius(index)` on both sides.
  template <typename Radius>
  void Widen(Radius radius) {
    Unfold();
    for (size_t i = 0; i < value.size(); ++i) {
      const double amount = radius(i);
      // After an overflow nothing is known, and infinity less infinity would be no bound at all.
      low[i] = std::isfinite(amount) ? low[i] - amount : -HUGE_VAL;
      high[i] = std::isfinite(amount) ? high[i] + amount : HUGE_VAL;
    }
  }
  // Grows each interval to hold `other`'s too.
  void Include(const Enclosure& other);
};

// The real numbers that a tensor stands for. A weight's `conv` says which scale each element has.
Enclosure Dequantize(const Tensor& tensor, const Geometry* conv = nullptr);

// The relative error of one rounding.
double UnitRoundoff(DType type, const Numerics& numerics);

// Whether any sum of these values, of magnitudes up to `magnitude`, is a number of `type`.
bool SumsExactly(const std::vector<double>& values, double magnitude, DType type);

// The largest finite magnitude, or 0.
double Largest(const std::vector<double>& values);

// How one backend computes one problem.
struct Arithmetic {
  Numerics numerics;
  // Where products are summed; none for an exact integer accumulator.
  std::optional<DType> accumulator;
  // The narrowest type in which an operand or a folded constant may be stored.
  DType storage = DType::kF32;
  Reference reference = FastReference;
};

// `keep_magnitude` is for a result that Add or ScaleChannels will be applied to.
Enclosure Convolve(const Geometry& conv, const Enclosure& input, const Enclosure& weight,
                   const Enclosure* bias, const Arithmetic& arithmetic, bool keep_magnitude);

void PadWith(Enclosure& tensor, const node::Pad& step);

// Puts each element through a curve that is evaluated in the storage type, or a wider one.
void MapThrough(Enclosure& tensor, const Curve& curve, const Arithmetic& arithmetic);

// `addend` has the shape of `sum`, or one element per channel.
void Add(Enclosure& sum, const Enclosure& addend, const Arithmetic& arithmetic);

// Multiplies each channel by a factor that the backend computes in f32 and may fold into weights.
void ScaleChannels(Enclosure& sum, const std::vector<double>& factors,
                   const Arithmetic& arithmetic);

}  // namespace convfuzz

// The ways in which the planted backend can sum and requantize. Each is what some real library
// does, so the oracle must accept each once it is declared.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "harness/worker/backend.h"

namespace convfuzz::planted {

enum class Summation : uint8_t {
  kForward,
  kReversed,
  kPairwise,
  kFma,
  kWinograd,    // Of floats, where the shape allows.
  kHalf,        // Of f16 inputs: every product and sum is rounded to f16.
  kInt16Pairs,  // Of 8-bit inputs: u8 * s8 products are added in saturating 16-bit pairs.
};

struct Arithmetic {
  Summation summation = Summation::kForward;
  int multiplier_bits = 0;  // Of a fixed-point requantization; 0 multiplies floats.
  bool rounds_twice = false;
  bool stores_every_step = false;  // Rounds to the output type between steps.

  // Only faults set the rest.
  float padding_value = 0;
  double conv_grid = 0;  // If not 0, the first convolution's result is rounded to its multiples.
  std::optional<int64_t> dropped_tap;  // Of the middle output of the first image's last channel.
  std::optional<int64_t> dropped_gradient_term;  // Of each gradient's middle element.
  bool wraps_input_index = false;                // At 2^31 elements.
  bool wraps_output_offset = false;              // At 2^32 bytes.
};

struct Mode {
  std::string_view name;
  Arithmetic arithmetic;
};

// The correct modes, `plain` first.
std::span<const Mode> AllModes();

// The allowances that `arithmetic` needs, and no more.
Numerics Declare(const Arithmetic& arithmetic);

// To the nearest value of a float type.
float RoundTo(DType type, float value);

float SumFloats(Summation summation, std::span<const float> x, std::span<const float> w,
                float bias);

// `x` and `w` hold codes less their zero points. The sum is wider than the usual int32 only so that
// it stays right on 16-bit inputs and very long sums.
int64_t SumCodes(std::span<const float> x, std::span<const float> w);

// What saturation takes from that sum when `x + x_offset` and `w + w_offset` are the u8 and s8
// operands of x86's pmaddubsw.
int64_t SaturationLoss(std::span<const float> x, int x_offset, std::span<const float> w,
                       int w_offset);

// `accumulator * multiplier`, rounded to an integer.
double Requantize(const Arithmetic& arithmetic, int64_t accumulator, double multiplier);

}  // namespace convfuzz::planted

#include "oracles/narrow_int8.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace convfuzz {
namespace {

constexpr double kLargestPair = 32767;
constexpr double kLargestByte = 255;

// The most by which sums of pairs can pass `limit` in all. The largest products do that together.
double Excess(std::vector<double>& products, double limit) {
  const auto large = std::ranges::count_if(products, [&](double p) { return 2 * p > limit; });
  const auto paired = std::min(2 * large, std::ssize(products) / 2 * 2);
  if (paired == 0) return 0;
  // Several times faster than a partial sort, which keeps a heap.
  std::ranges::nth_element(products, products.begin() + paired - 1, std::greater{});
  std::sort(products.begin(), products.begin() + paired, std::greater{});
  double excess = 0;
  for (int64_t i = 0; i < paired; i += 2) {
    excess += std::max(0.0, products[i] + products[i + 1] - limit);
  }
  return excess;
}

// For each tap of the window at one output position, its place in an input channel; -1 outside.
std::vector<int64_t> WindowAt(const Geometry& conv, int64_t position) {
  std::vector<int64_t> places = {0};
  int64_t inner = conv.Volume(&Axis::output);
  for (const Axis& axis : conv.axes) {
    inner /= axis.output;
    const int64_t output = position / inner % axis.output;
    std::vector<int64_t> longer;
    for (const int64_t outer : places) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const int64_t source = axis.Source(conv.transposed, output, tap);
        longer.push_back(outer >= 0 && source >= 0 ? outer * axis.input + source : -1);
      }
    }
    places = std::move(longer);
  }
  return places;
}

class NarrowKernel {
 public:
  NarrowKernel(const Geometry& conv, const CodedOperand& input, const CodedOperand& weight)
      : conv_(conv), input_(input.real), weight_(weight.real), weight_grid_(*weight.grid) {
    bytes_.assign(input_.value.size(), kLargestByte);
    if (!input.grid) {
      for (const double x : input_.value) input_scale_ = std::max(input_scale_, std::abs(x) / 127);
      return;
    }
    input_scale_ = input.grid->quantization.Scale();
    // Signed inputs are shifted to be unsigned.
    padding_byte_ = input.grid->quantization.zero_point + (input.grid->min < 0 ? 128 : 0);
    for (size_t i = 0; i < bytes_.size(); ++i) {
      bytes_[i] = std::round(input_.High(i) / input_scale_) + padding_byte_;
    }
  }

  // An odd code moves by one, either way.
  std::vector<double> HalvingLoss(Reference reference) const {
    std::vector<double> inputs(input_.value.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = std::max(-input_.Low(i), input_.High(i));
    std::vector<double> moves(weight_.value.size());
    for (size_t i = 0; i < moves.size(); ++i) {
      const double scale = WeightScale(conv_.ChannelOfWeight(static_cast<int64_t>(i)));
      const bool may_be_odd = weight_.Low(i) != weight_.High(i) ||
                              std::fmod(SignedCode(weight_.value[i], scale), 2) != 0;
      moves[i] = may_be_odd ? scale : 0;
    }
    return reference(conv_, inputs, moves);
  }

  // Calls `visit(output, below, above)` with how far saturation can move each output.
  template <typename Visit>
  void ForEachSaturation(Visit visit) const {
    const int64_t positions = conv_.Volume(&Axis::output);
    const int64_t plane = conv_.Volume(&Axis::input);
    std::vector<std::array<std::vector<Tap>, 2>> taps;
    taps.reserve(conv_.out_channels);
    for (int64_t out = 0; out < conv_.out_channels; ++out)
      taps.push_back({TapsOfSign(out, 1), TapsOfSign(out, -1)});
    std::vector<double> bytes;
    std::vector<double> products;
    for (int64_t position = 0; position < positions; ++position) {
      const std::vector<int64_t> places = WindowAt(conv_, position);
      for (int64_t slice = 0; slice < conv_.batch * conv_.groups; ++slice) {
        bytes.clear();
        for (int64_t in = slice * conv_.group_in(); in < (slice + 1) * conv_.group_in(); ++in) {
          // Padding holds the zero point, which is multiplied like any other code.
          for (const int64_t place : places)
            bytes.push_back(place < 0 ? padding_byte_ : bytes_[in * plane + place]);
        }
        const double largest_byte = std::ranges::max(bytes);
        for (int64_t row = slice * conv_.group_out(); row < (slice + 1) * conv_.group_out();
             ++row) {
          const int64_t out = row % conv_.out_channels;
          const auto excess = [&](const std::vector<Tap>& falling, double limit) {
            products.clear();
            double largest = limit / 2;
            for (const auto [code, tap] : falling) {
              // A pair passes the limit only with one product over half of it.
              if (largest_byte * code + largest <= limit) break;
              products.push_back(bytes[tap] * code);
              largest = std::max(largest, products.back());
            }
            std::erase_if(products, [&](double product) { return product + largest <= limit; });
            return input_scale_ * WeightScale(out) * Excess(products, limit);
          };
          visit(row * positions + position, excess(taps[out][0], kLargestPair),
                excess(taps[out][1], kLargestPair + 1));
        }
      }
    }
  }

 private:
  using Tap = std::pair<double, int64_t>;  // The size of its code, and its place in the window.

  // From the largest down.
  std::vector<Tap> TapsOfSign(int64_t out, int sign) const {
    const int64_t window = conv_.Volume(&Axis::kernel);
    std::vector<Tap> taps;
    for (int64_t i = 0; i < conv_.group_in(); ++i) {
      const int64_t in = out / conv_.group_out() * conv_.group_in() + i;
      const int64_t filter = conv_.transposed ? in * conv_.group_out() + out % conv_.group_out()
                                              : out * conv_.group_in() + i;
      for (int64_t tap = 0; tap < window; ++tap) {
        const int64_t at = filter * window + tap;
        const double code =
            sign * SignedCode(sign > 0 ? weight_.High(at) : weight_.Low(at), WeightScale(out));
        if (code > 0) taps.emplace_back(code, i * window + tap);
      }
    }
    std::ranges::sort(taps, std::greater{});
    return taps;
  }

  double WeightScale(int64_t channel) const { return weight_grid_.quantization.Scale(channel); }

  // Unsigned weights are shifted to be signed.
  double SignedCode(double real, double scale) const {
    return std::round(real / scale) + weight_grid_.quantization.zero_point -
           (weight_grid_.min < 0 ? 0 : 128);
  }

  const Geometry& conv_;
  const Enclosure& input_;
  const Enclosure& weight_;
  const Grid& weight_grid_;
  std::vector<double> bytes_;  // The most that each input can be as an unsigned code.
  double padding_byte_ = kLargestByte;
  double input_scale_ = 0;
};

}  // namespace

void AllowNarrowInt8(const Geometry& conv, const CodedOperand& input, const CodedOperand& weight,
                     const Arithmetic& arithmetic, Enclosure& sum) {
  if (!weight.grid || (input.grid && input.grid->max - input.grid->min > kLargestByte)) return;
  const NarrowKernel kernel(conv, input, weight);
  const std::optional<bool> halves = arithmetic.numerics.halves_weights;
  std::vector<double> below = halves == false ? std::vector<double>(sum.value.size())
                                              : kernel.HalvingLoss(arithmetic.reference);
  std::vector<double> above = below;
  if (halves != true) {
    kernel.ForEachSaturation([&](int64_t i, double down, double up) {
      below[i] = std::max(below[i], down);
      above[i] = std::max(above[i], up);
    });
  }
  // What is lost is scaled and rounded along with the rest.
  const double scaled = 1 + sum.sum_error;
  for (size_t i = 0; i < below.size(); ++i) {
    if (below[i] + above[i] == 0) continue;
    sum.Unfold();
    sum.low[i] -= scaled * below[i];
    sum.high[i] += scaled * above[i];
  }
}

}  // namespace convfuzz

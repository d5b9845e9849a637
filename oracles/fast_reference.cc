// The reference as a matrix product, compiled once for each width of vector that a CPU may have.
#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>
#include <memory>

#include "oracles/reference.h"

namespace convfuzz {
namespace {

// A transposed convolution is a forward one with the data flowing backwards. Both slide windows
// over a field: forward, the windows are outputs and the field is the input; transposed, the
// reverse. For `count` windows from `first`, gives each tap's place in the field, or -1.
void PlaceTaps(const Geometry& conv, int64_t first, int64_t count, std::vector<int64_t>& places) {
  std::array<Axis, 3> axes;
  std::ranges::copy_backward(conv.axes, axes.end());
  if (conv.transposed) {
    for (Axis& axis : axes) std::swap(axis.input, axis.output);
  }
  const auto& [d, h, w] = axes;
  places.resize(d.kernel * h.kernel * w.kernel * count);
  std::array<int64_t, 3> at{first / w.output / h.output, first / w.output % h.output,
                            first % w.output};
  for (int64_t window = 0; window < count; ++window) {
    int64_t slot = window;
    for (int64_t kd = 0; kd < d.kernel; ++kd) {
      const int64_t z = at[0] * d.stride + kd * d.dilation - d.pad_begin;
      for (int64_t kh = 0; kh < h.kernel; ++kh) {
        const int64_t y = at[1] * h.stride + kh * h.dilation - h.pad_begin;
        const bool row_inside = z >= 0 && z < d.input && y >= 0 && y < h.input;
        for (int64_t kw = 0; kw < w.kernel; ++kw, slot += count) {
          const int64_t x = at[2] * w.stride + kw * w.dilation - w.pad_begin;
          places[slot] = row_inside && x >= 0 && x < w.input ? (z * h.input + y) * w.input + x : -1;
        }
      }
    }
    for (int i = 2; i >= 0 && ++at[i] == axes[i].output; --i) at[i] = 0;
  }
}

// Takes two vectors' worth of windows at a time. All of it is inlined into its caller, and so is
// compiled for that one's instruction set.
template <typename T, int kBytes>
class Panels {
 public:
  static constexpr int64_t kLanes = kBytes / sizeof(T);
  static constexpr int64_t kWidth = 2 * kLanes;

  Panels(const Geometry& conv, const T* input, const T* weight, double* output)
      : conv_(conv), input_(input), weight_(weight), output_(output) {}

  // In f32, it stops as soon as anything has been rounded, and returns false.
  [[gnu::always_inline]] bool Run() {
    const int64_t windows = conv_.transposed ? inputs_ : outputs_;
    for (first_ = 0; first_ < windows; first_ += kWidth) {
      count_ = std::min(kWidth, windows - first_);
      PlaceTaps(conv_, first_, count_, places_);
      for (int64_t slice = 0; slice < conv_.batch * conv_.groups; ++slice) {
        const T* in = input_ + slice * conv_.group_in() * inputs_;
        const T* filters = weight_ + slice % conv_.groups * rows_ * depth_;
        double* out = output_ + slice * conv_.group_out() * outputs_;
        conv_.transposed ? CopyInputs(in) : Unfold(in);
        int64_t row = 0;
        for (; row + kRows <= rows_; row += kRows) Multiply<kRows>(filters, row, out);
        for (; row + 2 <= rows_; row += 2) Multiply<2>(filters, row, out);
        if (row < rows_) Multiply<1>(filters, row, out);
      }
      if (std::is_same_v<T, float> && std::fetestexcept(FE_INEXACT) != 0) return false;
    }
    return true;
  }

 private:
  // With two vectors each, the sums fill three quarters of the fewest registers that a CPU has.
  static constexpr int kRows = 6;
  using Vector [[gnu::vector_size(kBytes)]] = T;

  [[gnu::always_inline]] void CopyInputs(const T* in) {
    for (int64_t channel = 0; channel < depth_; ++channel) {
      T* cells = &panel_[channel * kWidth];
      std::fill(std::copy_n(in + channel * inputs_ + first_, count_, cells), cells + kWidth, 0);
    }
  }

  [[gnu::always_inline]] void Unfold(const T* in) {
    if (count_ < kWidth) std::ranges::fill(panel_, 0);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t* places = &places_[tap * count_];
      bool is_run = count_ == kWidth && places[0] >= 0;
      for (int64_t i = 1; is_run && i < kWidth; ++i) is_run = places[i] == places[0] + i;
      for (int64_t channel = 0; channel < conv_.group_in(); ++channel) {
        const T* field = in + channel * inputs_;
        T* cells = &panel_[(channel * taps_ + tap) * kWidth];
        if (is_run) {
          std::memcpy(cells, field + places[0], kWidth * sizeof(T));
        } else {
          for (int64_t i = 0; i < count_; ++i) cells[i] = places[i] >= 0 ? field[places[i]] : 0;
        }
      }
    }
  }

  template <int kCount>
  [[gnu::always_inline]] void Multiply(const T* filters, int64_t row, double* out) {
    const int64_t row_step = conv_.transposed ? 1 : depth_;
    const int64_t depth_step = conv_.transposed ? rows_ : 1;
    std::array<std::array<Vector, 2>, kCount> sums{};
    const T* cells = panel_.data();
    filters += row * row_step;
    for (int64_t left = depth_; left > 0; --left, cells += kWidth, filters += depth_step) {
      Vector low;
      Vector high;
      std::memcpy(&low, cells, kBytes);
      std::memcpy(&high, cells + kLanes, kBytes);
#pragma GCC unroll 6
      for (int i = 0; i < kCount; ++i) {
        sums[i][0] += low * filters[i * row_step];
        sums[i][1] += high * filters[i * row_step];
      }
    }
    std::array<T, kCount * kWidth> results;
    std::memcpy(results.data(), &sums, sizeof sums);
    for (int i = 0; i < kCount; ++i) Store(&results[i * kWidth], row + i, out);
  }

  [[gnu::always_inline]] void Store(const T* results, int64_t row, double* out) {
    if (conv_.transposed) {
      const int64_t* places = &places_[row % taps_ * count_];
      for (int64_t i = 0; i < count_; ++i) {
        if (places[i] >= 0) out[row / taps_ * outputs_ + places[i]] += results[i];
      }
    } else if (count_ == kWidth) {
      std::copy_n(results, kWidth, out + row * outputs_ + first_);
    } else {
      std::copy_n(results, count_, out + row * outputs_ + first_);
    }
  }

  const Geometry& conv_;
  const T* input_;
  const T* weight_;
  double* output_;
  int64_t inputs_ = conv_.Volume(&Axis::input);
  int64_t outputs_ = conv_.Volume(&Axis::output);
  int64_t taps_ = conv_.Volume(&Axis::kernel);
  // The product is of a matrix of weights, with these sizes, and of the panel.
  int64_t rows_ = conv_.group_out() * (conv_.transposed ? taps_ : 1);
  int64_t depth_ = conv_.group_in() * (conv_.transposed ? 1 : taps_);
  std::vector<T> panel_ = std::vector<T>(depth_ * kWidth);
  std::vector<int64_t> places_;
  int64_t first_ = 0;
  int64_t count_ = 0;
};

// Whether an operation that rounds says so. Under Valgrind it does not.
bool ReportsRounding() {
  std::feclearexcept(FE_INEXACT);
  volatile float third = 1;
  third = third / 3;
  return std::fetestexcept(FE_INEXACT) != 0;
}

// f32 is twice as fast. Its sums are the exact ones if the CPU says that it rounded nothing.
template <int kBytes>
[[gnu::always_inline]] inline std::vector<double> Convolved(const Geometry& conv,
                                                            std::span<const double> input,
                                                            std::span<const double> weight) {
  constexpr int64_t kWorthTwoTries = 1 << 15;
  static const bool reports_rounding = ReportsRounding();
  std::vector<double> output(Elements(conv.OutputShape()));
  if (output.empty()) return output;
  if (reports_rounding && std::ssize(output) * conv.Taps() >= kWorthTwoTries) {
    std::feclearexcept(FE_INEXACT);
    const auto narrow = std::make_unique_for_overwrite<float[]>(input.size() + weight.size());
    float* filters = narrow.get() + input.size();
    for (size_t i = 0; i < input.size(); ++i) narrow[i] = static_cast<float>(input[i]);
    for (size_t i = 0; i < weight.size(); ++i) filters[i] = static_cast<float>(weight[i]);
    if (Panels<float, kBytes>(conv, narrow.get(), filters, output.data()).Run()) return output;
    std::ranges::fill(output, 0);
  }
  Panels<double, kBytes>(conv, input.data(), weight.data(), output.data()).Run();
  return output;
}

// SSE2 and NEON are part of their architectures.
std::vector<double> With128Bits(const Geometry& conv, std::span<const double> input,
                                std::span<const double> weight) {
  return Convolved<16>(conv, input, weight);
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] std::vector<double> WithAvx2(const Geometry& conv,
                                                         std::span<const double> input,
                                                         std::span<const double> weight) {
  return Convolved<32>(conv, input, weight);
}

[[gnu::target("avx512f")]] std::vector<double> WithAvx512(const Geometry& conv,
                                                          std::span<const double> input,
                                                          std::span<const double> weight) {
  return Convolved<64>(conv, input, weight);
}
#endif

}  // namespace

std::vector<Reference> FastReferences() {
  std::vector<Reference> references = {With128Bits};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    references.push_back(WithAvx2);
  if (__builtin_cpu_supports("avx512f")) references.push_back(WithAvx512);
#endif
  return references;
}

std::vector<double> FastReference(const Geometry& conv, std::span<const double> input,
                                  std::span<const double> weight) {
  static const Reference widest = FastReferences().back();
  return widest(conv, input, weight);
}

}  // namespace convfuzz

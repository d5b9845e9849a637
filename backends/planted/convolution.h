// The planted backend's kernels. They gather each window into a row and leave the sum of a row and
// a filter to the caller, so that one loop serves every type. They share no code with the oracle.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "harness/case/graph.h"

namespace convfuzz::planted {

inline constexpr int64_t kOutside = -1;

// The input coordinate that `tap` joins to `output`.
inline int64_t Source(const Axis& axis, bool transposed, int64_t output, int64_t tap) {
  int64_t source = output * axis.stride - axis.pad_begin + tap * axis.dilation;
  if (transposed) {
    const int64_t spread = output + axis.pad_begin - tap * axis.dilation;
    source = spread % axis.stride == 0 ? spread / axis.stride : kOutside;
  }
  return source >= 0 && source < axis.input ? source : kOutside;
}

struct Convolution {
  Geometry geometry;
  std::vector<float> filters;  // [out channel][tap], the taps ordered [in channel, kernel...].
  float padding_value = 0;
  std::optional<int64_t> dropped_tap;
};

// Reorders weights from PyTorch's order into filters.
std::vector<float> PackFilters(const Geometry& geometry, std::span<const float> weights);

using Reduce = std::function<double(int64_t channel, std::span<const float> window,
                                    std::span<const float> filter)>;

// Input and result are dense, channels first.
std::vector<double> Convolve(const Convolution& conv, std::span<const float> input,
                             const Reduce& reduce);

// Whether the last axis is one that F(4, 3) computes.
bool SuitsWinograd(const Geometry& geometry);

std::vector<double> ConvolveWinograd(const Convolution& conv, std::span<const float> input,
                                     std::span<const float> bias);

}  // namespace convfuzz::planted

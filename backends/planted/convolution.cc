#include "backends/planted/convolution.h"

#include <algorithm>
#include <array>

namespace convfuzz::planted {
namespace {

// Calls `visit(image, group, position, window)` for every window.
template <typename Visit>
void ForEachWindow(const Geometry& g, std::span<const float> input, float padding, Visit visit) {
  std::array<Axis, 3> axes;
  std::ranges::copy(g.axes, axes.end() - g.axes.size());
  const auto& [depth, height, width] = axes;
  const int64_t plane = depth.input * height.input * width.input;
  std::vector<int64_t> offsets;
  std::vector<float> window(g.Taps());
  const int64_t positions = g.batch == 0 ? 0 : depth.output * height.output * width.output;
  for (int64_t position = 0; position < positions; ++position) {
    offsets.clear();
    for (int64_t kz = 0; kz < depth.kernel; ++kz) {
      const int64_t z = Source(depth, g.transposed, position / width.output / height.output, kz);
      for (int64_t ky = 0; ky < height.kernel; ++ky) {
        const int64_t y = Source(height, g.transposed, position / width.output % height.output, ky);
        for (int64_t kx = 0; kx < width.kernel; ++kx) {
          const int64_t x = Source(width, g.transposed, position % width.output, kx);
          offsets.push_back(std::min({z, y, x}) == kOutside
                                ? kOutside
                                : (z * height.input + y) * width.input + x);
        }
      }
    }
    const float* channel = input.data();
    for (int64_t image = 0; image < g.batch; ++image) {
      for (int64_t group = 0; group < g.groups; ++group) {
        for (auto tap = window.begin(); tap != window.end(); channel += plane) {
          for (const int64_t at : offsets) *tap++ = at == kOutside ? padding : channel[at];
        }
        visit(image, group, position, std::span<const float>(window));
      }
    }
  }
}

int64_t MiddlePosition(const Geometry& g) {
  int64_t position = 0;
  for (const Axis& axis : g.axes) position = position * axis.output + axis.output / 2;
  return position;
}

// Lavin and Gray's F(4, 3), from "Fast Algorithms for Convolutional Neural Networks".
constexpr int64_t kTile = 4;
constexpr int64_t kPoints = 6;
constexpr float kInputTransform[kPoints][kPoints] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0},
                                                     {0, 4, -4, -1, 1, 0}, {0, -2, -1, 2, 1, 0},
                                                     {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
constexpr float kFilterTransform[kPoints][3] = {{1.F / 4, 0, 0},
                                                {-1.F / 6, -1.F / 6, -1.F / 6},
                                                {-1.F / 6, 1.F / 6, -1.F / 6},
                                                {1.F / 24, 1.F / 12, 1.F / 6},
                                                {1.F / 24, -1.F / 12, 1.F / 6},
                                                {0, 0, 1}};
constexpr float kOutputTransform[kTile][kPoints] = {
    {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};

// Multiplies each run of `kColumns` values by the matrix.
template <size_t kRows, size_t kColumns>
std::vector<float> Transform(const float (&matrix)[kRows][kColumns],
                             std::span<const float> values) {
  std::vector<float> result(values.size() / kColumns * kRows);
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = 0; j < kColumns; ++j) {
      result[i] += matrix[i % kRows][j] * values[i / kRows * kColumns + j];
    }
  }
  return result;
}

}  // namespace

std::vector<float> PackFilters(const Geometry& g, std::span<const float> weights) {
  if (!g.transposed) return {weights.begin(), weights.end()};
  const int64_t kernel = g.Taps() / g.group_in();
  std::vector<float> filters;
  filters.reserve(weights.size());
  for (int64_t out = 0; out < g.out_channels; ++out) {
    for (int64_t i = 0; i < g.group_in(); ++i) {
      const int64_t in = out / g.group_out() * g.group_in() + i;
      const auto taps =
          weights.subspan((in * g.group_out() + out % g.group_out()) * kernel, kernel);
      filters.insert(filters.end(), taps.begin(), taps.end());
    }
  }
  return filters;
}

std::vector<double> Convolve(const Convolution& conv, std::span<const float> input,
                             const Reduce& reduce) {
  const Geometry& g = conv.geometry;
  const int64_t positions = g.Volume(&Axis::output);
  const int64_t group_out = g.group_out();
  const int64_t victim =
      conv.dropped_tap ? (g.out_channels - 1) * positions + MiddlePosition(g) : -1;
  std::vector<double> result(g.batch * g.out_channels * positions);
  const auto visit = [&](int64_t image, int64_t group, int64_t position, auto window) {
    for (int64_t out = group * group_out; out < (group + 1) * group_out; ++out) {
      const auto filter = std::span(conv.filters).subspan(out * window.size(), window.size());
      const int64_t index = (image * g.out_channels + out) * positions + position;
      result[index] = reduce(out, window, filter);
      if (index != victim) continue;
      std::vector<float> damaged(filter.begin(), filter.end());
      damaged[*conv.dropped_tap % damaged.size()] = 0;
      result[index] = reduce(out, window, damaged);
    }
  };
  ForEachWindow(g, input, conv.padding_value, visit);
  return result;
}

bool SuitsWinograd(const Geometry& g) {
  const Axis& last = g.axes.back();
  return !g.transposed && last.kernel == 3 && last.stride == 1 && last.dilation == 1;
}

std::vector<double> ConvolveWinograd(const Convolution& conv, std::span<const float> input,
                                     std::span<const float> bias) {
  const Geometry& g = conv.geometry;
  const int64_t width = g.axes.back().output;
  const int64_t positions = g.Volume(&Axis::output);
  // A tile's inputs are the window of a wider, strided convolution.
  Geometry tiled = g;
  Axis& tiles = tiled.axes.back();
  tiles.kernel = kPoints;
  tiles.stride = kTile;
  tiles.output = (width + kTile - 1) / kTile;

  const std::vector<float> filters = Transform(kFilterTransform, conv.filters);
  std::vector<double> result(g.batch * g.out_channels * positions);
  const auto visit = [&](int64_t image, int64_t group, int64_t tile, auto window) {
    const std::vector<float> points = Transform(kInputTransform, window);
    const int64_t column = tile % tiles.output * kTile;
    for (int64_t out = group * g.group_out(); out < (group + 1) * g.group_out(); ++out) {
      std::array<float, kPoints> sums{};
      for (size_t i = 0; i < points.size(); ++i) {
        sums[i % kPoints] += points[i] * filters[out * points.size() + i];
      }
      const std::vector<float> outputs = Transform(kOutputTransform, sums);
      const int64_t row = (image * g.out_channels + out) * positions + tile / tiles.output * width;
      for (int64_t i = 0; i < std::min(kTile, width - column); ++i) {
        result[row + column + i] = outputs[i] + bias[out];
      }
    }
  };
  ForEachWindow(tiled, input, conv.padding_value, visit);
  return result;
}

}  // namespace convfuzz::planted

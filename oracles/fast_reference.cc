#include <Eigen/Core>
#include <algorithm>
#include <array>

#include "oracles/reference.h"

namespace convfuzz {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Strided = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;
using ConstStrided = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;

// How many doubles the unfolded matrix may hold, so that it stays in the cache.
constexpr int64_t kTileElements = 1 << 17;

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

}  // namespace

std::vector<double> FastReference(const Geometry& conv, std::span<const double> input,
                                  std::span<const double> weight) {
  std::vector<double> output(Elements(conv.OutputShape()));
  if (output.empty()) return output;
  const int64_t inputs = conv.Volume(&Axis::input);
  const int64_t outputs = conv.Volume(&Axis::output);
  const int64_t taps = conv.Volume(&Axis::kernel);
  const int64_t windows = conv.transposed ? inputs : outputs;
  const int64_t window_channels = conv.transposed ? conv.group_in() : conv.group_out();
  const int64_t field_channels = conv.transposed ? conv.group_out() : conv.group_in();
  const int64_t rows = field_channels * taps;
  const auto is_identity = [](const Axis& a) {
    return a.kernel == 1 && a.stride == 1 && a.pad_begin == 0 && a.output == a.input;
  };
  if (!conv.transposed && std::ranges::all_of(conv.axes, is_identity)) {
    // The input is its own unfolded matrix.
    for (int64_t slice = 0; slice < conv.batch * conv.groups; ++slice) {
      Eigen::Map<Matrix>(&output[slice * window_channels * outputs], window_channels, outputs)
          .noalias() =
          Eigen::Map<const Matrix>(&weight[slice % conv.groups * window_channels * rows],
                                   window_channels, rows) *
          Eigen::Map<const Matrix>(&input[slice * rows * inputs], rows, inputs);
    }
    return output;
  }
  const int64_t tile = std::max<int64_t>(rows > 64 * kTileElements ? 1 : 128, kTileElements / rows);
  std::vector<int64_t> places;
  Matrix unfolded;
  for (int64_t first = 0; first < windows; first += tile) {
    const int64_t count = std::min(tile, windows - first);
    PlaceTaps(conv, first, count, places);
    unfolded.resize(rows, count);
    for (int64_t slice = 0; slice < conv.batch * conv.groups; ++slice) {
      const double* in = &input[slice * conv.group_in() * inputs];
      double* out = &output[slice * conv.group_out() * outputs];
      const ConstStrided filters(&weight[slice % conv.groups * window_channels * rows],
                                 window_channels, rows, Eigen::OuterStride<>(rows));
      double* cell = unfolded.data();
      if (conv.transposed) {
        unfolded.noalias() = filters.transpose() * ConstStrided(in + first, window_channels, count,
                                                                Eigen::OuterStride<>(inputs));
        for (int64_t channel = 0; channel < field_channels; ++channel, out += outputs) {
          for (const int64_t place : places) {
            if (place >= 0) out[place] += *cell;
            ++cell;
          }
        }
      } else {
        for (int64_t channel = 0; channel < field_channels; ++channel, in += inputs) {
          for (const int64_t place : places) *cell++ = place >= 0 ? in[place] : 0;
        }
        Strided(out + first, window_channels, count, Eigen::OuterStride<>(outputs)).noalias() =
            filters * unfolded;
      }
    }
  }
  return output;
}

}  // namespace convfuzz

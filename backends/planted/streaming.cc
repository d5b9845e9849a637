#include "backends/planted/streaming.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/planted/convolution.h"

namespace convfuzz::planted {
namespace {

constexpr int64_t kRun = 2048;

// Computes the outputs a tile of one row at a time, for all the channels of a group.
class RowKernel {
 public:
  RowKernel(const Problem& problem, const Arithmetic& arithmetic)
      : problem_(problem),
        arithmetic_(arithmetic),
        g_(problem.graphs[0].conv),
        output_{problem.spelled.OutputType(), g_.OutputShape()} {
    std::ranges::copy_backward(g_.axes, axes_.end());
    output_.bytes.resize(output_.ByteCount());
    std::vector<float> weights;
    for (const double code : problem.weight.Values())
      weights.push_back(static_cast<float>(code - problem.weight.quantization.zero_point));
    filters_ = PackFilters(g_, weights);
    bias_ = problem.bias ? problem.bias->Values() : std::vector<double>(g_.out_channels);
  }

  Tensor Run() && {
    const int64_t rows = axes_[0].output * axes_[1].output;
    for (int64_t slice = 0; slice < g_.batch * g_.groups; ++slice) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t first = 0; first < axes_[2].output; first += kRun) {
          const int64_t count = std::min(kRun, axes_[2].output - first);
          Sum(slice, row, first, count);
          for (int64_t o = 0; o < g_.group_out(); ++o)
            Finish(std::span(sums_).subspan(o * count, count),
                   slice % g_.groups * g_.group_out() + o,
                   ((slice * g_.group_out() + o) * rows + row) * axes_[2].output + first);
        }
      }
    }
    return std::move(output_);
  }

 private:
  void Sum(int64_t slice, int64_t row, int64_t first, int64_t count) {
    const auto& [d, h, w] = axes_;
    sums_.assign(g_.group_out() * count, 0);
    for (int64_t kx = 0; kx < w.kernel; ++kx) {
      sources_.resize(count);
      for (int64_t i = 0; i < count; ++i) sources_[i] = Source(w, g_.transposed, first + i, kx);
      auto inside = sources_ | std::views::filter([](int64_t at) { return at != kOutside; });
      if (inside.empty()) continue;
      const int64_t low = inside.front();
      const int64_t length = inside.back() - low + 1;
      for (int64_t tap = 0; tap < g_.group_in() * d.kernel * h.kernel; ++tap) {
        const int64_t z = Source(d, g_.transposed, row / h.output, tap / h.kernel % d.kernel);
        const int64_t y = Source(h, g_.transposed, row % h.output, tap % h.kernel);
        if (z == kOutside || y == kOutside) continue;
        const int64_t channel = slice * g_.group_in() + tap / h.kernel / d.kernel;
        std::vector<double> x =
            Load(((channel * d.input + z) * h.input + y) * w.input + low, length);
        if (length != count || sources_[0] != low || sources_.back() == kOutside) {
          const std::vector<double> run = std::exchange(x, std::vector<double>(count));
          for (int64_t i = 0; i < count; ++i)
            x[i] = sources_[i] == kOutside ? 0 : run[sources_[i] - low];
        }
        for (int64_t o = 0; o < g_.group_out(); ++o) {
          const double weight =
              filters_[(slice % g_.groups * g_.group_out() + o) * g_.Taps() + tap * w.kernel + kx];
          double* sums = &sums_[o * count];
          for (int64_t i = 0; i < count; ++i) sums[i] += weight * x[i];
        }
      }
    }
  }

  std::vector<double> Load(int64_t first, int64_t count) const {
    const Tensor& input = problem_.inputs[0];
    Tensor run{input.type, {count}, std::vector<std::byte>(count * Facts(input.type).bytes)};
    input.Read(arithmetic_.wraps_input_index ? first & INT32_MAX : first, run.bytes);
    std::vector<double> values = run.Values();
    for (double& value : values) value -= input.quantization.zero_point;
    return values;
  }

  void Finish(std::span<double> values, int64_t channel, int64_t first) {
    const double scale = double{problem_.inputs[0].quantization.Scale()} *
                         problem_.weight.quantization.Scale(channel);
    const double bias =
        problem_.bias ? bias_[channel] * problem_.bias->quantization.Scale(channel) : 0;
    for (double& value : values) value = value * scale + bias;
    for (const Step& step : problem_.spelled.then) {
      const auto [min, max] = *step.Bounds();
      for (double& value : values) value = std::clamp<double>(value, min, max);
    }
    const DTypeFacts facts = Facts(output_.type);
    const Quantization& grid = problem_.output_quantization;
    for (double& value : IsCoded(output_.type) ? values : std::span<double>()) {
      // Adding this rounds to an integer.
      constexpr double kShift = 0x1.8p52;
      value = std::clamp(value / grid.Scale() + kShift - kShift + grid.zero_point, facts.min,
                         facts.max);
    }
    const int64_t offset = first * facts.bytes;
    Store(output_.type, values,
          std::span(output_.bytes)
              .subspan(arithmetic_.wraps_output_offset ? static_cast<uint32_t>(offset) : offset));
  }

  const Problem& problem_;
  const Arithmetic& arithmetic_;
  const Geometry& g_;
  Tensor output_;
  std::array<Axis, 3> axes_;
  std::vector<float> filters_;
  std::vector<double> bias_;
  std::vector<double> sums_;
  std::vector<int64_t> sources_;
};

}  // namespace

bool SuitsStreaming(const Case& c) { return std::ranges::all_of(c.then, &Step::Clamps); }

Tensor ConvolveInRows(const Problem& problem, const Arithmetic& arithmetic) {
  return RowKernel(problem, arithmetic).Run();
}

}  // namespace convfuzz::planted

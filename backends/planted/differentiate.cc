#include "backends/planted/differentiate.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backends/planted/convolution.h"

namespace convfuzz::planted {
namespace {

using Floats = std::vector<float>;

Floats FloatsOf(const Tensor& tensor) {
  const std::vector<double> values = tensor.Values();
  return {values.begin(), values.end()};
}

// Calls `visit(input, weight, output)` with the flat indices of each product.
template <typename Visit>
void ForEachProduct(const Geometry& g, Visit visit) {
  const Dims outputs = g.Each(&Axis::output);
  const Dims kernel = g.Each(&Axis::kernel);
  const int64_t plane = g.Volume(&Axis::input);
  const int64_t positions = g.batch == 0 ? 0 : Elements(outputs);
  const int64_t window = Elements(kernel);
  for (int64_t position = 0; position < positions; ++position) {
    const Dims at = IndexOf(position, outputs);
    for (int64_t tap = 0; tap < window; ++tap) {
      int64_t source = 0;
      for (size_t i = 0, rest = window; i < at.size() && source != kOutside; ++i) {
        rest /= kernel[i];
        const int64_t own =
            Source(g.axes[i], g.transposed, at[i], tap / static_cast<int64_t>(rest) % kernel[i]);
        source = own == kOutside ? kOutside : source * g.axes[i].input + own;
      }
      for (int64_t row = 0; source != kOutside && row < g.batch * g.out_channels; ++row) {
        const int64_t out = row % g.out_channels;
        const int64_t first = out / g.group_out() * g.group_in();
        const int64_t image = row / g.out_channels * g.in_channels;
        const int64_t filter =
            g.transposed ? first * g.group_out() + out % g.group_out() : out * g.group_in();
        const int64_t step = g.transposed ? g.group_out() : 1;
        for (int64_t i = 0, count = g.group_in(); i < count; ++i)
          visit((image + first + i) * plane + source, (filter + i * step) * window + tap,
                row * positions + position);
      }
    }
  }
}

// Sums into `size` elements. With `dropped`, one of the terms of the middle element is left out.
template <typename Terms>
Floats SumInto(int64_t size, std::optional<int64_t> dropped, Terms terms) {
  Floats sums(size);
  int64_t seen = 0;
  terms([&](int64_t element, float term) {
    if (!dropped || element != size / 2 || seen++ != *dropped) sums[element] += term;
  });
  return sums;
}

Floats ToInput(const Geometry& g, const Floats& dy, const Floats& w,
               std::optional<int64_t> dropped) {
  return SumInto(Elements(g.InputShape()), dropped, [&](auto add) {
    ForEachProduct(
        g, [&](int64_t x_at, int64_t w_at, int64_t y_at) { add(x_at, w[w_at] * dy[y_at]); });
  });
}

float SlopeOf(const Step& step, float x) {
  if (const auto bounds = step.Bounds())
    return x > (*bounds)[0] && (x < (*bounds)[1] || step.Is<node::Relu>()) ? 1 : 0;
  if (const auto* leaky = step.As<node::LeakyRelu>())
    return x > 0 ? 1 : static_cast<float>(leaky->slope);
  if (step.Is<node::Hardswish>()) return x < -3 ? 0 : x <= 3 ? x / 3 + 0.5F : 1;
  if (!step.Is<node::Sigmoid>()) return 1;
  const float y = 1 / (1 + std::exp(-x));
  return y * (1 - y);
}

void Unpad(const node::Pad& pad, Dims& shape, Floats& values) {
  for (size_t dim = 2; dim < shape.size(); ++dim) {
    const auto [begin, end] = pad.padding[dim - 2];
    const Dims padded = shape;
    shape[dim] -= begin + end;
    Floats sums(Elements(shape));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      Dims index = IndexOf(i, padded);
      index[dim] = PadSource(pad.mode, index[dim] - begin, shape[dim]);
      if (index[dim] >= 0) sums[FlatOf(index, shape)] += values[i];
    }
    values = std::move(sums);
  }
}

}  // namespace

std::vector<Tensor> Differentiate(const Problem& problem, size_t input,
                                  const Arithmetic& arithmetic) {
  const Case& c = problem.spelled;
  const Graph& graph = problem.graphs[input];
  Trace trace;
  Evaluate(problem, input, arithmetic, &trace);
  Floats dy = FloatsOf(problem.output_gradients[input]);
  for (size_t i = c.then.size(); i-- > 0;) {
    const Geometry& g = graph.ConvBefore(c.then, i + 1);
    if (c.then[i].Convolves()) {
      dy = ToInput(g, dy, FloatsOf(problem.operands[i][0]), std::nullopt);
    } else if (c.then[i].Is<node::BatchNorm>()) {
      const Floats gamma = FloatsOf(problem.operands[i][0]);
      const Floats variance = FloatsOf(problem.operands[i][3]);
      for (int64_t j = 0; j < std::ssize(dy); ++j) {
        const int64_t channel = j / g.Volume(&Axis::output) % g.out_channels;
        dy[j] *= gamma[channel] / std::sqrt(variance[channel] + node::BatchNorm::kEpsilon);
      }
    } else {
      for (size_t j = 0; j < dy.size(); ++j)
        dy[j] *= SlopeOf(c.then[i], static_cast<float>(trace.entering[i][j]));
    }
    for (float& value : dy) value = RoundTo(c.dtype, value);
  }

  const Geometry& g = graph.conv;
  const std::optional<int64_t> dropped = arithmetic.dropped_gradient_term;
  std::vector<Tensor> gradients;
  const auto give = [&](const Dims& shape, const Floats& values) {
    gradients.push_back(
        Tensor::From(c.dtype, shape, std::vector<double>(values.begin(), values.end())));
  };
  if (c.Wants(Gradient::kInput)) {
    Dims shape = g.InputShape();
    Floats dx = ToInput(g, dy, FloatsOf(problem.weight), dropped);
    for (const node::Pad& pad : c.before | std::views::reverse) Unpad(pad, shape, dx);
    give(shape, dx);
  }
  if (c.Wants(Gradient::kWeight)) {
    give(g.WeightShape(), SumInto(Elements(g.WeightShape()), dropped, [&](auto add) {
           ForEachProduct(g, [&](int64_t x_at, int64_t w_at, int64_t y_at) {
             add(w_at, trace.padded_input[x_at] * dy[y_at]);
           });
         }));
  }
  if (c.Wants(Gradient::kBias)) {
    const int64_t plane = g.Volume(&Axis::output);
    give({g.out_channels}, SumInto(g.out_channels, dropped, [&](auto add) {
           for (int64_t i = 0; i < std::ssize(dy); ++i) add(i / plane % g.out_channels, dy[i]);
         }));
  }
  return gradients;
}

}  // namespace convfuzz::planted

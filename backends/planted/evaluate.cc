#include "backends/planted/evaluate.h"

#include <algorithm>
#include <cmath>

#include "backends/planted/convolution.h"

namespace convfuzz::planted {
namespace {

// What enters a convolution: floats, or codes less their zero point.
struct Operand {
  std::vector<float> values;
  bool coded = false;
  double scale = 1;
  int unsigned_offset = 0;  // Turns a value of an 8-bit type into a u8.
};

Operand Load(const Tensor& tensor) {
  const Quantization& q = tensor.quantization;
  Operand operand{{}, IsCoded(tensor.type), q.Scale()};
  operand.unsigned_offset = q.zero_point + 128 - MiddleCode(tensor.type);
  const std::vector<double> stored = tensor.Values();
  operand.values.reserve(stored.size());
  for (const double value : stored)
    operand.values.push_back(static_cast<float>(value - q.zero_point));
  return operand;
}

// Spreads the whole tensor's range, with zero in it, over the 256 codes.
void QuantizeDynamically(Operand& x) {
  float low = 0;
  float high = 0;
  for (const float value : x.values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const float scale = high > low ? (high - low) / 255 : 1;
  const float zero_point = std::rint(-low / scale);
  for (float& value : x.values) {
    value = std::clamp(std::rint(value / scale), -zero_point, 255 - zero_point);
  }
  x = {std::move(x.values), true, scale, static_cast<int>(zero_point)};
}

void Pad(const node::Pad& pad, Dims& shape, std::vector<float>& values) {
  for (size_t dim = 2; dim < shape.size(); ++dim) {
    const auto [begin, end] = pad.padding[dim - 2];
    const int64_t size = shape[dim];
    const int64_t inner = Elements(Dims(shape.begin() + dim + 1, shape.end()));
    shape[dim] += begin + end;
    std::vector<float> padded(Elements(shape));
    for (int64_t row = 0; row * inner < std::ssize(padded); ++row) {
      const int64_t source = PadSource(pad.mode, row % shape[dim] - begin, size);
      if (source < 0) continue;
      std::copy_n(&values[(row / shape[dim] * size + source) * inner], inner, &padded[row * inner]);
    }
    values = std::move(padded);
  }
}

// Holds the value between steps as real numbers. They are doubles only so that a code times its
// scale stays on its grid; steps compute in f32.
class Evaluator {
 public:
  Evaluator(const Problem& problem, size_t input, const Arithmetic& arithmetic)
      : problem_(problem), input_(input), arithmetic_(arithmetic) {}

  std::vector<Tensor> Run(Trace* trace) {
    const Case& c = problem_.spelled;
    const Graph& graph = problem_.graphs[input_];
    Operand x = Load(problem_.inputs[input_]);
    if (c.dtype == DType::kQint8Dynamic) QuantizeDynamically(x);
    shape_ = graph.input;
    for (const node::Pad& pad : c.before) Pad(pad, shape_, x.values);
    if (trace != nullptr) trace->padded_input = x.values;
    Conv({graph.conv, {}, arithmetic_.padding_value, arithmetic_.dropped_tap}, x, problem_.weight,
         problem_.bias, 0);
    if (const double grid = arithmetic_.conv_grid; grid != 0) {
      Map([grid](double value, size_t, size_t) { return std::rint(value / grid) * grid; });
    }

    std::vector<Tensor> outputs(1);
    auto later_conv = graph.later_convs.begin();
    for (size_t i = 0; i < c.then.size(); ++i) {
      const Step& step = c.then[i];
      if (trace != nullptr) trace->entering.push_back(values_);
      if (step.Is<node::SecondConsumer>()) outputs.push_back(Store());
      if (step.Is<node::LaterConv>()) {
        Conv({*later_conv++}, Load(Store()), problem_.operands[i][0], std::nullopt, i + 1);
      } else {
        Apply(step, problem_.operands[i]);
      }
    }
    outputs[0] = Store();
    return outputs;
  }

 private:
  // Replaces each value by `change(value, channel, index)`.
  template <typename Change>
  void Map(Change change) {
    const size_t plane = Elements(Dims(shape_.begin() + 2, shape_.end()));
    for (size_t i = 0; i < values_.size();) {
      const size_t channel = i / plane % shape_[1];
      for (const size_t end = i + plane; i < end; ++i) values_[i] = change(values_[i], channel, i);
    }
  }

  // Rounds the values to the output's type, in place, and returns them as that type stores them.
  std::vector<double> Round() {
    std::vector<double> stored(values_.size());
    Map([&](double value, size_t channel, size_t i) {
      if (!IsCoded(type_)) return stored[i] = RoundTo(type_, static_cast<float>(value));
      const double scale = grid_.Scale(channel);
      const double code = std::rint(value / scale) + grid_.zero_point;
      stored[i] = std::fmin(std::fmax(code, Facts(type_).min), Facts(type_).max);
      return (stored[i] - grid_.zero_point) * scale;
    });
    return stored;
  }

  Tensor Store() {
    std::vector<double> unrounded = values_;
    Tensor tensor = Tensor::From(type_, shape_, Round());
    tensor.quantization = grid_;
    if (!arithmetic_.stores_every_step) values_ = std::move(unrounded);
    return tensor;
  }

  void Apply(const Step& step, const std::vector<Tensor>& operands) {
    if (step.Clamps()) {
      const std::array<float, 2> bounds = *step.Bounds();
      Map([&](double x, size_t, size_t) { return std::clamp<double>(x, bounds[0], bounds[1]); });
      return;
    }
    if (arithmetic_.stores_every_step) Round();
    if (const auto* leaky = step.As<node::LeakyRelu>()) {
      Map([&](float x, size_t, size_t) {
        return x > 0 ? x : x * static_cast<float>(leaky->slope);
      });
    } else if (step.Is<node::Hardswish>()) {
      Map([](float x, size_t, size_t) { return x * std::clamp(x * (1.F / 6) + 0.5F, 0.F, 1.F); });
    } else if (step.Is<node::Sigmoid>()) {
      Map([](float x, size_t, size_t) { return 1 / (1 + std::exp(-x)); });
    } else if (step.Is<node::BatchNorm>()) {
      const auto gamma = Load(operands[0]).values;
      const auto beta = Load(operands[1]).values;
      const auto mean = Load(operands[2]).values;
      const auto variance = Load(operands[3]).values;
      Map([&](float x, size_t c, size_t) {
        return (x - mean[c]) / std::sqrt(variance[c] + node::BatchNorm::kEpsilon) * gamma[c] +
               beta[c];
      });
    } else if (!step.Is<node::SecondConsumer>()) {
      const bool residual = step.Is<node::ResidualAdd>();
      const Operand addend = Load(operands[residual ? input_ : 0]);
      Map([&](float x, size_t c, size_t i) {
        return x + addend.values[residual ? i : c] * static_cast<float>(addend.scale);
      });
    }
  }

  // `next` is the step that follows.
  void Conv(Convolution conv, const Operand& x, const Tensor& weight,
            const std::optional<Tensor>& bias, size_t next) {
    const Geometry& g = conv.geometry;
    const Operand w = Load(weight);
    conv.filters = PackFilters(g, w.values);
    const std::vector<double> bias_codes =
        bias ? bias->Values() : std::vector<double>(g.out_channels);
    std::vector<float> biases(bias_codes.begin(), bias_codes.end());
    for (int64_t c = 0; bias && c < g.out_channels; ++c) biases[c] *= bias->quantization.Scale(c);
    shape_ = g.OutputShape();

    if (!x.coded) {
      for (size_t i = 0; w.coded && i < conv.filters.size(); ++i) {
        conv.filters[i] *= weight.quantization.Scale(i / g.Taps());
      }
      values_ = arithmetic_.summation == Summation::kWinograd && SuitsWinograd(g)
                    ? ConvolveWinograd(conv, x.values, biases)
                    : Convolve(conv, x.values, [&](int64_t c, auto window, auto filter) {
                        return SumFloats(arithmetic_.summation, window, filter, biases[c]);
                      });
      return;
    }

    const Case& spelled = problem_.spelled;
    const bool bias_joins_sum = !bias || (IsCoded(bias->type) && !spelled.quantization.bias_scale);
    // Rounding is monotonic, so it may come before an activation that is on the same grid.
    const bool is_stored =
        arithmetic_.stores_every_step ||
        std::all_of(spelled.then.begin() + next, spelled.then.end(), std::mem_fn(&Step::Clamps));
    values_ = Convolve(conv, x.values, [&](int64_t c, auto window, auto filter) -> double {
      int64_t sum = SumCodes(window, filter);
      if (arithmetic_.summation == Summation::kInt16Pairs) {
        sum -= SaturationLoss(window, x.unsigned_offset, filter, w.unsigned_offset - 128);
      }
      const double scale = x.scale * weight.quantization.Scale(c);
      if (!bias_joins_sum) return static_cast<float>(sum) * static_cast<float>(scale) + biases[c];
      sum += static_cast<int64_t>(bias_codes[c]);
      if (!is_stored || !IsCoded(type_)) return static_cast<float>(sum) * static_cast<float>(scale);
      return Requantize(arithmetic_, sum, scale / grid_.Scale(c)) * grid_.Scale(c);
    });
  }

  const Problem& problem_;
  size_t input_;
  const Arithmetic& arithmetic_;
  DType type_ = problem_.spelled.OutputType();
  const Quantization& grid_ = problem_.output_quantization;
  Dims shape_;
  std::vector<double> values_;
};

bool UsesSummation(Summation summation, const Problem& problem) {
  const Case& c = problem.spelled;
  const Graph& graph = problem.graphs[0];
  if (summation == Summation::kInt16Pairs) return IsQuantized(c.dtype) && c.dtype != DType::kQint16;
  if (summation == Summation::kHalf) return c.dtype == DType::kF16 && c.OutputType() == c.dtype;
  if (IsQuantized(c.dtype)) return false;
  return summation != Summation::kWinograd || SuitsWinograd(graph.conv) ||
         std::ranges::any_of(graph.later_convs, SuitsWinograd);
}

}  // namespace

Arithmetic Specialize(Arithmetic arithmetic, const Problem& problem) {
  if (!UsesSummation(arithmetic.summation, problem)) arithmetic.summation = Summation::kForward;
  return arithmetic;
}

std::vector<Tensor> Evaluate(const Problem& problem, size_t input, const Arithmetic& arithmetic,
                             Trace* trace) {
  return Evaluator(problem, input, arithmetic).Run(trace);
}

}  // namespace convfuzz::planted

#include "backends/vulkan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "harness/worker/guarded_tensor.h"

namespace convfuzz::vulkan {
namespace {

// So many products of 255 by 255 still fit an int32.
constexpr int64_t kMostInt8Taps = 32768;

Answer<void> CheckExpressible(const Problem& problem, Storage storage) {
  const Case& c = problem.spelled;
  const bool textures = storage == Storage::kTexture;
  const std::pair<bool, const char*> gaps[] = {
      {!c.before.empty(), "there is no pad shader"},
      {CountSteps<node::SecondConsumer>(c.then) + CountSteps<node::LaterConv>(c.then) > 0,
       "a dispatch has one convolution and one output"},
      {CountSteps<node::ResidualAdd>(c.then) > 1, "a dispatch has one residual"},
      {IsCoded(c.dtype) && problem.graphs[0].conv.Taps() > kMostInt8Taps,
       "the sum could overflow an int32"},
      {textures && (c.layout || c.weight_layout), "textures have a layout of their own"},
      {textures && c.runtime_weights, "weights for textures are packed ahead of time"},
      {textures && std::ranges::any_of(c.inputs, [](const Dims& d) { return d[0] == 0; }),
       "an image cannot be empty"},
  };
  for (const auto& [applies, reason] : gaps) {
    if (applies) return Refuse(Status::kInexpressible, reason);
  }
  if (!IsPossible(problem.graphs)) return Refuse(Status::kDeclined, "the output would be empty");
  return {};
}

// Appends the last `rank` values as x, y and z, with `missing` for the axes that a case lacks.
template <typename Number>
void AppendAxes(std::vector<Number>& words, const Dims& values, size_t rank, int64_t missing) {
  for (size_t i = 0; i < 3; ++i) words.push_back(i < rank ? values.rbegin()[i] : missing);
}

template <typename Number>
void AppendStrides(std::vector<Number>& words, const Dims& strides) {
  AppendAxes(words, strides, strides.size() - 2, 0);
  words.push_back(strides[1]);
  words.push_back(strides[0]);
}

Binding Flat(const char* name, DType type, const std::vector<double>& values) {
  return {name, Tensor::From(type, {std::ssize(values)}, values), {1}};
}

VkFormat FormatOf(DType type) {
  switch (type) {
    case DType::kF16:
      return VK_FORMAT_R16G16B16A16_SFLOAT;
    case DType::kQint8:
      return VK_FORMAT_R8G8B8A8_SINT;
    case DType::kQuint8:
      return VK_FORMAT_R8G8B8A8_UINT;
    case DType::kInt32:
      return VK_FORMAT_R32G32B32A32_SINT;
    default:
      return VK_FORMAT_R32G32B32A32_SFLOAT;
  }
}

Binding Activation(const char* name, Tensor tensor, Storage storage, Order order,
                   int64_t channel_gap = 0, int64_t row_gap = 0) {
  const Dims shape = tensor.shape;
  if (storage == Storage::kBuffer) {
    return {name, std::move(tensor), Strides(shape, order, channel_gap, row_gap)};
  }
  const gpu::Texture texture{FormatOf(tensor.type), static_cast<size_t>(Facts(tensor.type).bytes),
                             static_cast<size_t>(shape[1]), static_cast<size_t>(shape.back()),
                             static_cast<size_t>(Elements(shape) / shape[1] / shape.back())};
  return {name, std::move(tensor), Strides(shape, Order::kChannelsLast), texture};
}

int64_t Slices(int64_t channels) { return (channels + 3) / 4; }

// The most input slices that the groups of one output slice touch.
int64_t SlicesRead(const Geometry& g) {
  int64_t most = 0;
  for (int64_t out = 0; out < g.out_channels; out += 4) {
    const int64_t last_group = std::min(out + 3, g.out_channels - 1) / g.group_out();
    most = std::max(
        most, Slices((last_group + 1) * g.group_in()) - out / g.group_out() * g.group_in() / 4);
  }
  return most;
}

// Into the 4 x 4 blocks that texture.comp reads.
Binding PackWeights(const Geometry& g, const Tensor& weight) {
  const int64_t kernel = g.Taps() / g.group_in();
  const int64_t read = SlicesRead(g);
  const std::vector<double> values = weight.Values();
  std::vector<double> packed(Slices(g.out_channels) * kernel * read * 16,
                             weight.quantization.zero_point);
  for (int64_t out = 0; out < g.out_channels; ++out) {
    const int64_t first_slice =
        std::min(out / 4 * 4 / g.group_out() * g.group_in() / 4, Slices(g.in_channels) - read);
    for (int64_t i = 0; i < g.group_in(); ++i) {
      const int64_t in = out / g.group_out() * g.group_in() + i;
      const int64_t filter =
          g.transposed ? in * g.group_out() + out % g.group_out() : out * g.group_in() + i;
      for (int64_t tap = 0; tap < kernel; ++tap) {
        const int64_t block = (out / 4 * kernel + tap) * read + in / 4 - first_slice;
        packed[block * 16 + in % 4 * 4 + out % 4] = values[filter * kernel + tap];
      }
    }
  }
  return Flat("weights", weight.type, packed);
}

// One addend for each input, or null.
const std::vector<Tensor>* FindResiduals(const Problem& problem) {
  const std::vector<Step>& then = problem.spelled.then;
  const auto found = std::ranges::find_if(then, &Step::Is<node::ResidualAdd>);
  return found == then.end() ? nullptr : &problem.operands[found - then.begin()];
}

bool BiasJoinsSum(const Problem& problem) {
  return problem.bias && IsCoded(problem.bias->type) && !problem.spelled.quantization.bias_scale;
}

// The real numbers of a tensor with one element for each channel.
std::vector<double> Dequantize(const Tensor& tensor) {
  std::vector<double> values = tensor.Values();
  for (size_t c = 0; c < values.size(); ++c) {
    values[c] = (values[c] - tensor.quantization.zero_point) * tensor.quantization.Scale(c);
  }
  return values;
}

// conv.glsl's Step.
struct FusedStep {
  double subtract = 0;
  double multiply = 1;
  double add = 0;
  double residual = 0;
  double low = Facts(DType::kF32).min;
  double high = Facts(DType::kF32).max;
};

// The first step takes the sum to units of the output's scale; the case's steps follow.
Binding LowerSteps(const Problem& problem) {
  const Case& c = problem.spelled;
  const size_t steps = c.then.size() + 1;
  std::vector<double> words(c.out_channels * steps * 6);
  const auto set = [&](size_t step, auto make) {
    for (int64_t channel = 0; channel < c.out_channels; ++channel) {
      const FusedStep s = make(channel, double{problem.output_quantization.Scale(channel)});
      std::ranges::copy(
          std::array{s.subtract, s.multiply, s.add, s.residual, std::max(s.low, FusedStep{}.low),
                     std::min(s.high, FusedStep{}.high)},
          &words[(channel * steps + step) * 6]);
    }
  };
  const std::vector<double> bias = problem.bias && !BiasJoinsSum(problem)
                                       ? Dequantize(*problem.bias)
                                       : std::vector<double>(c.out_channels);
  set(0, [&](int64_t channel, double unit) {
    const double scale =
        double{problem.inputs[0].quantization.Scale()} * problem.weight.quantization.Scale(channel);
    return FusedStep{.multiply = scale / unit, .add = bias[channel] / unit};
  });
  for (size_t i = 0; i < c.then.size(); ++i) {
    const Step& step = c.then[i];
    std::vector<std::vector<double>> operands;
    if (!step.Is<node::ResidualAdd>()) {
      for (const Tensor& operand : problem.operands[i]) operands.push_back(Dequantize(operand));
    }
    set(i + 1, [&](int64_t channel, double unit) -> FusedStep {
      const auto operand = [&](size_t index) { return operands[index][channel]; };
      if (step.Is<node::ChannelAdd>()) return {.add = operand(0) / unit};
      if (step.Is<node::ResidualAdd>())
        return {.residual = problem.operands[i][0].quantization.Scale() / unit};
      if (step.Is<node::BatchNorm>()) {
        return {operand(2) / unit, operand(0) / std::sqrt(operand(3) + node::BatchNorm::kEpsilon),
                operand(1) / unit};
      }
      const auto [low, high] = step.Bounds().value();
      return {.low = low / unit, .high = high / unit};
    });
  }
  return Flat("steps", DType::kF32, words);
}

// On each axis, the distance between the taps that meet an input.
Dims TapSteps(const Geometry& g) {
  Dims steps;
  for (const Axis& axis : g.axes) {
    const int64_t step = g.transposed ? axis.stride / std::gcd(axis.stride, axis.dilation) : 1;
    steps.push_back(std::min(step, axis.kernel));
  }
  return steps;
}

int64_t FirstTapTries(const Geometry& g) { return std::ranges::max(TapSteps(g)) - 1; }

// conv.glsl's Integers.
Binding LowerIntegers(const Problem& problem, const Dims& weight_strides) {
  const Geometry& g = problem.graphs[0].conv;
  const std::vector<Tensor>* residuals = FindResiduals(problem);
  const std::array<int64_t, 9> header = {g.transposed,
                                         residuals != nullptr,
                                         problem.inputs[0].quantization.zero_point,
                                         problem.weight.quantization.zero_point,
                                         problem.output_quantization.zero_point,
                                         residuals ? (*residuals)[0].quantization.zero_point : 0,
                                         std::ssize(problem.spelled.then) + 1,
                                         SlicesRead(g),
                                         FirstTapTries(g)};
  std::vector<double> words(header.begin(), header.end());
  AppendAxes(words, TapSteps(g), g.axes.size(), 1);
  AppendStrides(words, weight_strides);
  const std::vector<double> bias =
      BiasJoinsSum(problem) ? problem.bias->Values() : std::vector<double>(g.out_channels);
  words.insert(words.end(), bias.begin(), bias.end());
  return Flat("integers", DType::kInt32, words);
}

Dispatch LowerRun(const Problem& problem, size_t input, Storage storage) {
  const Geometry& g = problem.graphs[input].conv;
  const Layout layout = problem.spelled.layout.value_or(Layout{});
  const DType type = problem.spelled.OutputType();
  const std::vector<Tensor>* residuals = FindResiduals(problem);
  const Tensor placeholder =
      Tensor::From(type == DType::kInt32 ? DType::kF32 : type, {1, 1, 1}, std::array{0.0});
  Dispatch run{Activation("input", problem.inputs[input], storage, layout.order,
                          layout.input_channel_gap, layout.input_row_gap),
               Activation("residual", residuals ? (*residuals)[input] : placeholder, storage,
                          layout.order, layout.output_channel_gap),
               Activation("output", {type, g.OutputShape()}, storage, layout.order,
                          layout.output_channel_gap)};

  std::vector<int32_t>& words = run.push_constants;
  for (const int64_t count : {g.batch, g.groups, g.group_in(), g.group_out()}) {
    words.push_back(static_cast<int32_t>(count));
  }
  for (const auto field :
       {&Axis::input, &Axis::output, &Axis::kernel, &Axis::stride, &Axis::dilation}) {
    AppendAxes(words, g.Each(field), g.axes.size(), 1);
  }
  AppendAxes(words, g.Each(&Axis::pad_begin), g.axes.size(), 0);
  AppendStrides(words, run.input.strides);
  AppendStrides(words, run.output.strides);
  run.invocations = g.batch * g.Volume(&Axis::output) *
                    (storage == Storage::kTexture ? Slices(g.out_channels) : g.out_channels);
  return run;
}

}  // namespace

Answer<Plan> Lower(const Problem& problem, Storage storage) {
  const Case& c = problem.spelled;
  Plan plan{storage, FindShader(fmt::format("{}_{}_{}_{}", Name(storage), Name(c.dtype),
                                            Name(c.WeightType()), Name(c.OutputType())))};
  if (plan.shader == nullptr) return Refuse(Status::kInexpressible, "no shader has these types");
  if (auto expressible = CheckExpressible(problem, storage); !expressible) {
    return std::unexpected(expressible.error());
  }

  const Geometry& g = problem.graphs[0].conv;
  const bool textures = storage == Storage::kTexture;
  const Dims weight_strides =
      Strides(problem.weight.shape, c.weight_layout.value_or(Order::kChannelsFirst));
  plan.constants = {textures ? PackWeights(g, problem.weight)
                             : Binding{"weights", problem.weight, weight_strides},
                    LowerIntegers(problem, weight_strides), LowerSteps(problem)};
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    plan.dispatches.push_back(LowerRun(problem, i, storage));
  }
  // Each tap costs its inner loop, that loop's exit and a turn of the outer loop, whose own exit
  // costs two. The search for the first tap comes before, and the steps after.
  const int64_t inner = textures ? SlicesRead(g) : g.group_in();
  const int64_t steps = (std::ssize(c.then) + 1) * (textures ? 4 : 1);
  plan.loop_iterations =
      FirstTapTries(g) + 2 + g.Taps() / g.group_in() * (inner + 2) + 2 + steps + 1;
  return plan;
}

std::vector<std::vector<std::string>> UnsupportedTraits(Storage storage) {
  std::vector<std::vector<std::string>> patterns = {
      {"dtype=bf16"},
      {"dtype=qint16"},
      {"dtype=qint8_dynamic"},
      {"mixed_weights", "!dtype=quint8"},
      {"mixed_weights", "mixed_output"},
      {"mixed_output", "!output_dtype=f32", "!output_dtype=int32"},
      {"before=pad"},
      {"then=second_consumer"},
      {"then=conv"}};
  if (storage == Storage::kBuffer) return patterns;
  for (const char* trait :
       {"layout=channels_first", "layout=channels_last", "weight_layout=channels_first",
        "weight_layout=channels_last", "runtime_weights", "empty_batch"}) {
    patterns.push_back({trait});
  }
  return patterns;
}

}  // namespace convfuzz::vulkan

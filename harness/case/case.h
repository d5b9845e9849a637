// The one test-case type: a convolution with each argument exactly as it was spelled. The same
// value is a corpus entry, a crash file and a regression test. docs/formats.md defines each field.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/invalid.h"
#include "harness/format/names.h"
#include "harness/guard/guard_side.h"
#include "harness/nodes/step.h"
#include "harness/tensor/dtype.h"
#include "harness/tensor/view.h"

namespace convfuzz {

// The order of dimensions in memory. Channels-last moves logical dimension 1 to the end.
enum class Order : uint8_t { kChannelsFirst, kChannelsLast };
constexpr auto NamesOf(Order) { return NameList("channels_first", "channels_last"); }

// Where activations lie in memory. A gap makes a tensor a slice of a larger one, which has that
// many more channels, or more elements on its last spatial axis.
struct Layout {
  Order order = Order::kChannelsFirst;
  int64_t input_channel_gap = 0;
  int64_t input_row_gap = 0;
  int64_t output_channel_gap = 0;

  bool HasGaps() const { return input_channel_gap + input_row_gap + output_channel_gap > 0; }
  static constexpr auto Schema() {
    return std::tuple(Key("order", &Layout::order, Presence::kRequired),
                      Key("input_channel_gap", &Layout::input_channel_gap),
                      Key("input_row_gap", &Layout::input_row_gap),
                      Key("output_channel_gap", &Layout::output_channel_gap));
  }
  bool operator==(const Layout&) const = default;
};

struct OneOrList;
struct OneOrPerInput;
struct WithSpecials;

// Scales and zero points as the file gives them. What is unset comes from the seed.
struct QuantizationSpec {
  std::optional<bool> per_channel;
  std::optional<int32_t> input_zero_point;
  std::optional<int32_t> weight_zero_point;
  std::optional<int32_t> output_zero_point;
  std::optional<float> input_scale;
  std::vector<float> weight_scale;  // None, one, or one per output channel.
  std::optional<float> bias_scale;  // Unset: input scale times weight scale.
  std::optional<float> output_scale;

  static constexpr auto Schema() {
    return std::tuple(Key("per_channel", &QuantizationSpec::per_channel),
                      Key("input_scale", &QuantizationSpec::input_scale),
                      Key("input_zero_point", &QuantizationSpec::input_zero_point),
                      Key("weight_scale", &QuantizationSpec::weight_scale).As<OneOrList>(),
                      Key("weight_zero_point", &QuantizationSpec::weight_zero_point),
                      Key("bias_scale", &QuantizationSpec::bias_scale),
                      Key("output_scale", &QuantizationSpec::output_scale),
                      Key("output_zero_point", &QuantizationSpec::output_zero_point));
  }
  bool operator==(const QuantizationSpec&) const = default;
};

enum class DataMode : uint8_t { kExact, kReal };
constexpr auto NamesOf(DataMode) { return NameList("exact", "real"); }

enum class Special : uint8_t { kNan, kInfinity, kMinusInfinity };
constexpr auto NamesOf(Special) { return NameList("nan", "inf", "-inf"); }
double ValueOf(Special special);

// In the order in which a run gives them, after its outputs.
enum class Gradient : uint8_t { kInput, kWeight, kBias };
constexpr auto NamesOf(Gradient) { return NameList("input", "weight", "bias"); }

struct DataSpec {
  static constexpr int64_t kDefaultMagnitude = 8;

  DataMode mode = DataMode::kExact;
  // Where exact data needs several sparse runs, the one to make. Unset: all of them.
  std::optional<int64_t> sparse_pass;
  // The largest integer in exact data.
  int64_t magnitude = kDefaultMagnitude;
  // Real-valued 8-bit weights take any code from -127 up, not only those safe on every backend.
  bool full_range = false;
  // Outputs spread so far that many pass each bound of a ReLU6 or a clamp.
  bool reach_bounds = false;
  // Nothing is negative, so that a long sum outgrows a narrow accumulator.
  bool one_sign = false;
  // Exact data for a coded output takes far fewer passes, and lets a few outputs saturate.
  bool dense = false;
  // A few input elements hold each of these.
  std::vector<Special> special;

  static constexpr auto Schema() {
    return std::tuple(
        Key("mode", &DataSpec::mode), Key("sparse_pass", &DataSpec::sparse_pass),
        Key("magnitude", &DataSpec::magnitude), Key("full_range", &DataSpec::full_range),
        Key("reach_bounds", &DataSpec::reach_bounds), Key("one_sign", &DataSpec::one_sign),
        Key("dense", &DataSpec::dense), Key("special", &DataSpec::special));
  }
  bool operator==(const DataSpec&) const = default;
};

// Flat lists in PyTorch's logical order, as codes if quantized. What is empty comes from the seed.
struct ExplicitTensors {
  std::vector<double> weight;
  std::vector<double> bias;
  std::vector<std::vector<double>> inputs;
  std::vector<std::vector<double>> output_gradients;
  std::vector<std::vector<std::vector<double>>> operands;  // For each step, all of its own or none.
  // They are a user's own, and may be large. So they are kept in a .safetensors file, and are left
  // out wherever the shapes will do.
  bool from_model = false;

  bool empty() const {
    return weight.empty() && bias.empty() && inputs.empty() && output_gradients.empty() &&
           operands.empty();
  }
  int64_t Count() const;
  // Every list that it has.
  std::vector<const std::vector<double>*> Lists() const;
  static constexpr auto Schema() {
    return std::tuple(
        Key("weight", &ExplicitTensors::weight).As<WithSpecials>(),
        Key("bias", &ExplicitTensors::bias).As<WithSpecials>(),
        Key("inputs", &ExplicitTensors::inputs).As<WithSpecials>(),
        Key("output_gradients", &ExplicitTensors::output_gradients).As<WithSpecials>(),
        Key("operands", &ExplicitTensors::operands).As<WithSpecials>(),
        Key("from_model", &ExplicitTensors::from_model));
  }
  // Here a NaN equals another.
  bool operator==(const ExplicitTensors& other) const;
};

struct FoundOn {
  std::string backend;
  std::string options;
  std::string version;
  std::string implementation;

  static constexpr auto Schema() {
    return std::tuple(Key("backend", &FoundOn::backend, Presence::kRequired),
                      Key("options", &FoundOn::options, Presence::kAlways),
                      Key("version", &FoundOn::version, Presence::kAlways),
                      Key("implementation", &FoundOn::implementation, Presence::kAlways));
  }
  bool operator==(const FoundOn&) const = default;
};

// A chain of nodes: `before`, the convolution, `then`. The convolution's fields are the case's own,
// as they are in the file.
struct Case : node::Convolution {
  std::vector<Dims> inputs;  // [N, C, spatial...], run in order on one prepared operator.
  DType dtype = DType::kF32;
  std::optional<DType> weight_dtype;
  std::optional<DType> output_dtype;
  QuantizationSpec quantization;
  std::optional<Layout> layout;  // Unset: the backend's choice.
  std::optional<Order> weight_layout;
  // Each of these overrides the layout of its tensor.
  std::optional<View> input_view;
  std::optional<View> weight_view;
  std::optional<View> output_gradient_view;
  bool runtime_weights = false;
  std::vector<node::Pad> before;
  std::vector<Step> then;
  std::vector<Gradient> gradients;  // Computed and judged too, for each input.
  Invalid invalid;
  uint64_t seed = 0;
  DataSpec data;
  ExplicitTensors tensors;
  GuardSide guard = GuardSide::kAfter;
  std::string note;
  std::optional<FoundOn> found_on;

  size_t rank() const { return inputs[0].size() - 2; }
  int64_t in_channels() const { return inputs[0][1]; }
  bool Wants(Gradient gradient) const { return std::ranges::count(gradients, gradient) > 0; }
  bool IsInvalid() const { return invalid != Invalid{}; }
  bool HasSpecial(Special special) const;
  DType WeightType() const;
  DType OutputType() const;
  DType BiasType() const;
  DType AddendType() const { return OutputType() == DType::kInt32 ? DType::kF32 : OutputType(); }

  // In the file's order.
  static constexpr auto Schema() {
    using enum Presence;
    // clang-format off
    return std::tuple(
        Key("op", &Case::op, kAlways),
        Key("inputs", &Case::inputs, kRequired),
        Key("out_channels", &Case::out_channels, kRequired),
        Key("kernel", &Case::kernel, kRequired),
        Key("stride", &Case::stride),
        Key("dilation", &Case::dilation),
        Key("padding", &Case::padding),
        Key("output_padding", &Case::output_padding).As<OneOrPerInput>(),
        Key("groups", &Case::groups),
        Key("bias", &Case::bias),
        Key("dtype", &Case::dtype),
        Key("weight_dtype", &Case::weight_dtype),
        Key("output_dtype", &Case::output_dtype),
        Key("quantization", &Case::quantization),
        Key("layout", &Case::layout),
        Key("weight_layout", &Case::weight_layout),
        Key("input_view", &Case::input_view),
        Key("weight_view", &Case::weight_view),
        Key("output_gradient_view", &Case::output_gradient_view),
        Key("runtime_weights", &Case::runtime_weights),
        Key("before", &Case::before),
        Key("then", &Case::then),
        Key("gradients", &Case::gradients),
        Key("invalid", &Case::invalid),
        Key("seed", &Case::seed),
        Key("data", &Case::data),
        Key("tensors", &Case::tensors),
        Key("guard", &Case::guard),
        Key("note", &Case::note),
        Key("found_on", &Case::found_on));
    // clang-format on
  }
  bool operator==(const Case&) const = default;
};

// The choices of quantization that traits depend on. A float tensor's zero point is 0.
struct ZeroPoints {
  int32_t input = 0;
  int32_t weight = 0;
  int32_t output = 0;
  bool per_channel = false;
};

// The file's choices, and the seed's where the file is silent. Seed 0 takes the middle of each
// type's range, per tensor.
ZeroPoints ResolveZeroPoints(const Case& c);

// Writes the seed's choices into the case, so that another seed changes only values and scales.
void PinZeroPoints(Case& c);

// The case with a model's tensors and scales replaced by exact data. Any other stays as it is.
Case WithoutModel(Case c);

// The code in the middle of a type's range: 128 for quint8, otherwise 0.
constexpr int32_t MiddleCode(DType type) { return type == DType::kQuint8 ? 128 : 0; }

}  // namespace convfuzz

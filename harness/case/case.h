// The one test-case type: a convolution with each argument exactly as it was spelled. The same
// value is a corpus entry, a crash file and a regression test. docs/formats.md defines each field.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/dtype.h"
#include "harness/case/names.h"

namespace convfuzz {

using Dims = std::vector<int64_t>;
using PadPair = std::array<int64_t, 2>;  // Before and after, on one axis.

enum class Op : uint8_t { kConv, kConvTranspose };
constexpr auto NamesOf(Op) { return NameList("conv", "conv_transpose"); }

// An argument with a value per spatial axis, spelled `3`, `[3]` or `[3, 2]`.
struct PerAxis {
  Dims values;
  bool is_list = false;

  static PerAxis Scalar(int64_t value) { return {{value}, false}; }
  static PerAxis List(Dims values) { return {std::move(values), true}; }
  int64_t operator[](size_t axis) const { return values[values.size() == 1 ? 0 : axis]; }
  bool operator==(const PerAxis&) const = default;
};

enum class PaddingKind : uint8_t { kSymmetric, kPairs, kValid, kSame, kSameUpper, kSameLower };
constexpr auto NamesOf(PaddingKind) {
  return NameList("symmetric", "pairs", "valid", "same", "same_upper", "same_lower");
}

struct Padding {
  PaddingKind kind = PaddingKind::kSymmetric;
  PerAxis symmetric = PerAxis::Scalar(0);  // Only for kSymmetric.
  std::vector<PadPair> pairs;              // Only for kPairs.

  static Padding Symmetric(PerAxis amount) { return {.symmetric = std::move(amount)}; }
  static Padding Pairs(std::vector<PadPair> pairs) {
    return {.kind = PaddingKind::kPairs, .pairs = std::move(pairs)};
  }
  // Whether the amount follows from the input's size.
  bool IsAutomatic() const { return kind >= PaddingKind::kSame; }
  bool operator==(const Padding&) const = default;
};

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
  bool operator==(const Layout&) const = default;
};

enum class PadMode : uint8_t { kZeros, kReflect, kReplicate, kCircular };
constexpr auto NamesOf(PadMode) { return NameList("zeros", "reflect", "replicate", "circular"); }

// A separate pad operator before the convolution.
struct PadStep {
  PadMode mode = PadMode::kZeros;
  std::vector<PadPair> padding;  // One per spatial axis.

  bool operator==(const PadStep&) const = default;
};

enum class StepKind : uint8_t {
  kRelu,
  kRelu6,
  kClamp,
  kChannelAdd,
  kResidualAdd,
  kBatchNorm,
  kSecondConsumer,  // The value at this point is also an output of the graph.
  kConv,
};
constexpr auto NamesOf(StepKind) {
  return NameList("relu", "relu6", "clamp", "channel_add", "residual_add", "batch_norm",
                  "second_consumer", "conv");
}

// An operator after the convolution.
struct Step {
  StepKind kind = StepKind::kRelu;
  // Only for kClamp.
  float min = -1;
  float max = 1;
  // Only for kConv, which is a forward convolution with no bias, alike on every axis.
  int64_t out_channels = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;

  bool IsActivation() const { return kind <= StepKind::kClamp; }
  bool HasUpperBound() const { return IsActivation() && kind != StepKind::kRelu; }
  // The interval that an activation clamps to; ReLU's ends at infinity.
  std::array<float, 2> Bounds() const;
  bool operator==(const Step&) const = default;
};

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

  bool operator==(const QuantizationSpec&) const = default;
};

enum class DataMode : uint8_t { kExact, kReal };
constexpr auto NamesOf(DataMode) { return NameList("exact", "real"); }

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

  bool operator==(const DataSpec&) const = default;
};

// Flat lists in PyTorch's logical order, as codes if quantized. What is empty comes from the seed.
struct ExplicitTensors {
  std::vector<double> weight;
  std::vector<double> bias;
  std::vector<std::vector<double>> inputs;

  bool empty() const { return weight.empty() && bias.empty() && inputs.empty(); }
  bool operator==(const ExplicitTensors&) const = default;
};

// The end of each buffer that touches its guard page. No buffer can touch both.
enum class GuardSide : uint8_t { kAfter, kBefore };
constexpr auto NamesOf(GuardSide) { return NameList("after", "before"); }

struct FoundOn {
  std::string backend;
  std::string options;
  std::string version;
  std::string implementation;

  bool operator==(const FoundOn&) const = default;
};

struct Case {
  Op op = Op::kConv;
  std::vector<Dims> inputs;  // [N, C, spatial...], run in order on one prepared operator.
  int64_t out_channels = 1;
  PerAxis kernel = PerAxis::Scalar(1);
  PerAxis stride = PerAxis::Scalar(1);
  PerAxis dilation = PerAxis::Scalar(1);
  Padding padding;
  std::vector<PerAxis> output_padding = {PerAxis::Scalar(0)};  // One for all inputs, or one each.
  int64_t groups = 1;
  bool bias = false;
  DType dtype = DType::kF32;
  std::optional<DType> weight_dtype;
  std::optional<DType> output_dtype;
  QuantizationSpec quantization;
  std::optional<Layout> layout;  // Unset: the backend's choice.
  std::optional<Order> weight_layout;
  bool runtime_weights = false;
  std::vector<PadStep> before;
  std::vector<Step> then;
  uint64_t seed = 0;
  DataSpec data;
  ExplicitTensors tensors;
  GuardSide guard = GuardSide::kAfter;
  std::string note;
  std::optional<FoundOn> found_on;

  size_t rank() const { return inputs[0].size() - 2; }
  int64_t in_channels() const { return inputs[0][1]; }
  bool transposed() const { return op == Op::kConvTranspose; }
  const PerAxis& OutputPadding(size_t input) const {
    return output_padding[output_padding.size() == 1 ? 0 : input];
  }
  DType WeightType() const;
  DType OutputType() const;
  DType BiasType() const;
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

// The code in the middle of a type's range: 128 for quint8, otherwise 0.
constexpr int32_t MiddleCode(DType type) { return type == DType::kQuint8 ? 128 : 0; }

}  // namespace convfuzz

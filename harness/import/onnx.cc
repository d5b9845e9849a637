#include "harness/import/onnx.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/case/error.h"
#include "harness/case/geometry.h"
#include "harness/case/validate.h"
#include "harness/import/onnx_model.h"

namespace convfuzz {
namespace {

// Thrown for a layer that is legal ONNX, but that no case describes.
struct Skip {
  std::string reason;
};

std::string InputName(const OnnxNode& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : "";
}

// `count` numbers from `min` up, which are `fallback` if the node has no such attribute.
Dims Attribute(const OnnxNode& node, const std::string& key, size_t count, int64_t min,
               int64_t fallback) {
  const auto found = node.integers.find(key);
  Dims values = found == node.integers.end() ? Dims(count, fallback) : found->second;
  if (values.size() != count) {
    throw InputError(fmt::format("{} has {} values, not {}", key, values.size(), count));
  }
  if (std::ranges::min(values) < min || std::ranges::max(values) > kMaxDimension) {
    throw InputError(fmt::format("{} is {}, outside {} to {}", key, values, min, kMaxDimension));
  }
  return values;
}

// ConvTranspose's output_shape overrides its pads, and lengthens the output if it must.
void PadToOutputShape(const OnnxNode& node, bool extra_goes_last, Case& c) {
  const size_t rank = c.rank();
  const bool has_batch_and_channels = node.integers.at("output_shape").size() == rank + 2;
  const Dims shape = Attribute(node, "output_shape", rank + (has_batch_and_channels ? 2 : 0), 1, 1);
  std::vector<PadPair> pairs;
  Dims output_padding;
  for (size_t i = 0; i < rank; ++i) {
    const Axis axis{c.inputs[0][2 + i], c.kernel[i], c.stride[i], c.dilation[i]};
    const int64_t excess = (axis.input - 1) * axis.stride + axis.span() + c.OutputPadding(0)[i] -
                           shape[shape.size() - rank + i];
    const int64_t total = std::max<int64_t>(excess, 0);
    const int64_t begin = extra_goes_last ? total / 2 : total - total / 2;
    pairs.push_back({begin, total - begin});
    output_padding.push_back(c.OutputPadding(0)[i] + total - excess);
  }
  c.padding = Spelled(pairs);
  c.output_padding = {Spelled(output_padding)};
}

void ReadPadding(const OnnxNode& node, Case& c) {
  static const std::map<std::string, PaddingKind> kAutomatic = {
      {"VALID", PaddingKind::kValid},
      {"SAME_UPPER", PaddingKind::kSameUpper},
      {"SAME_LOWER", PaddingKind::kSameLower}};
  const std::string mode = node.strings.contains("auto_pad") ? node.strings.at("auto_pad") : "";
  if (!kAutomatic.contains(mode) && !mode.empty() && mode != "NOTSET") {
    throw InputError(fmt::format("auto_pad is \"{}\", which ONNX does not have", Excerpt(mode)));
  }
  const size_t rank = c.rank();
  if (c.transposed()) c.output_padding = {Spelled(Attribute(node, "output_padding", rank, 0, 0))};
  if (c.transposed() && node.integers.contains("output_shape")) {
    PadToOutputShape(node, mode == "SAME_UPPER", c);
  } else if (kAutomatic.contains(mode)) {
    c.padding = {kAutomatic.at(mode)};
  } else {
    const Dims pads = Attribute(node, "pads", 2 * rank, 0, 0);
    std::vector<PadPair> pairs(rank);
    for (size_t i = 0; i < rank; ++i) pairs[i] = {pads[i], pads[rank + i]};
    c.padding = Spelled(pairs);
  }
}

Case ReadGeometry(const OnnxNode& node, const Dims& input, const Dims& weight) {
  if (input.size() < 3 || input.size() != weight.size()) {
    throw InputError(fmt::format("the input has {} dimensions and the weights have {}",
                                 input.size(), weight.size()));
  }
  const size_t rank = input.size() - 2;
  if (rank > 3) throw Skip{fmt::format("it has {} spatial axes", rank)};
  for (const Dims& shape : {input, weight}) {
    if (std::ranges::min(shape) < 0 || std::ranges::max(shape) > kMaxDimension) {
      throw Skip{fmt::format("the shape {} is outside 0 to {}", shape, kMaxDimension)};
    }
  }
  const Dims kernel(weight.begin() + 2, weight.end());
  if (node.integers.contains("kernel_shape") && node.integers.at("kernel_shape") != kernel) {
    throw InputError(fmt::format("kernel_shape is not the weights' {}", kernel));
  }
  Case c{.op = node.op == "ConvTranspose" ? Op::kConvTranspose : Op::kConv,
         .inputs = {input},
         .kernel = Spelled(kernel),
         .stride = Spelled(Attribute(node, "strides", rank, 1, 1)),
         .dilation = Spelled(Attribute(node, "dilations", rank, 1, 1)),
         .groups = Attribute(node, "group", 1, 1, 1)[0]};
  c.out_channels = c.transposed() ? weight[1] * c.groups : weight[0];
  const int64_t in_channels = c.transposed() ? weight[0] : weight[1] * c.groups;
  if (in_channels != input[1]) {
    throw Skip{fmt::format("its input has {} channels, but its weights and group take {}", input[1],
                           in_channels)};
  }
  ReadPadding(node, c);
  return c;
}

class LayerReader {
 public:
  explicit LayerReader(const OnnxModel& model) : model_(model) {
    for (const OnnxNode& node : model.nodes) {
      if (node.is_nested) continue;
      for (const std::string& output : node.outputs) producers_.emplace(output, &node);
      for (const std::string& input : node.inputs) consumers_.emplace(input, &node);
    }
  }

  Case Read(const OnnxNode& node) const {
    if (node.is_nested) throw Skip{"it is inside a function or a subgraph"};
    const bool is_linear = node.op == "QLinearConv";
    const bool is_integer = node.op == "ConvInteger";
    if (!is_linear && !is_integer && node.op != "Conv" && node.op != "ConvTranspose") {
      throw Skip{fmt::format("{} is not an operator that import knows", Excerpt(node.op))};
    }
    const auto in = [&](size_t index) { return InputName(node, index); };
    if (in(0).empty() || in(is_linear ? 3 : 1).empty() || node.outputs.empty()) {
      throw InputError("its input, weights or output is missing");
    }
    Operands operands;
    if (is_linear) {
      operands = {{in(0), in(1), in(2)}, {in(3), in(4), in(5)}, {node.outputs[0], in(6), in(7)}};
    } else if (is_integer) {
      operands = {{in(0), "", in(2)}, {in(1), "", in(3)}};
    } else {
      operands = {Dequantized(in(0)), Dequantized(in(1)), Quantized(node.outputs[0])};
    }
    const Dims input = Shape(operands.input.value, "input");
    Case c = ReadGeometry(node, input, Shape(operands.weight.value, "weights"));
    c.bias = !is_integer && !in(is_linear ? 8 : 2).empty();
    ReadTypes(operands, is_integer, c);
    return c;
  }

 private:
  // The names of a tensor and, if it has them, of its scale and zero point.
  struct Operand {
    std::string value;
    std::string scale;
    std::string zero_point;
  };
  struct Operands {
    Operand input;
    Operand weight;
    Operand output;
  };

  const OnnxValue& Value(const std::string& name) const {
    static const OnnxValue kUnknown;
    const auto found = model_.values.find(name);
    return found == model_.values.end() ? kUnknown : found->second;
  }

  Dims Shape(const std::string& name, std::string_view role) const {
    if (Value(name).shape) return *Value(name).shape;
    throw Skip{fmt::format("the shape of its {} {} is not known", role, Excerpt(name))};
  }

  DType Type(const std::string& name) const {
    static const std::map<std::string, DType> kTypes = {
        {"FLOAT", DType::kF32},  {"FLOAT16", DType::kF16},  {"BFLOAT16", DType::kBf16},
        {"INT8", DType::kQint8}, {"UINT8", DType::kQuint8}, {"INT16", DType::kQint16}};
    const std::string& type = Value(name).type;
    if (kTypes.contains(type)) return kTypes.at(type);
    throw Skip{fmt::format("{} has the type {}", Excerpt(name), type.empty() ? "unknown" : type)};
  }

  // Looks through a DequantizeLinear that makes `name`.
  Operand Dequantized(const std::string& name) const {
    const auto found = producers_.find(name);
    if (found == producers_.end() || found->second->op != "DequantizeLinear") return {name};
    const OnnxNode& node = *found->second;
    return {InputName(node, 0), InputName(node, 1), InputName(node, 2)};
  }

  // Looks through a QuantizeLinear that alone reads `name`, perhaps after one activation.
  Operand Quantized(const std::string& name) const {
    const OnnxNode* node = OnlyConsumer(name);
    if (node != nullptr && (node->op == "Relu" || node->op == "Clip")) {
      node = OnlyConsumer(node->outputs[0]);
    }
    if (node == nullptr || node->op != "QuantizeLinear") return {name};
    return {node->outputs[0], InputName(*node, 1), InputName(*node, 2)};
  }

  const OnnxNode* OnlyConsumer(const std::string& name) const {
    if (consumers_.count(name) != 1) return nullptr;
    const OnnxNode* node = consumers_.find(name)->second;
    return node->outputs.empty() ? nullptr : node;
  }

  // Unset if it is computed at run time or stored in another file.
  std::optional<int32_t> ZeroPoint(const Operand& operand) const {
    if (operand.zero_point.empty()) return 0;
    const Dims& codes = Value(operand.zero_point).codes;
    if (codes.empty()) return std::nullopt;
    if (std::ranges::min(codes) != std::ranges::max(codes)) {
      throw Skip{"its zero points differ between channels"};
    }
    return codes[0];
  }

  void ReadTypes(const Operands& operands, bool is_integer, Case& c) const {
    const DType weight = Type(operands.weight.value);
    // With float weights, dequantizing the input only prepares a float convolution.
    const bool only_input_is_coded = !IsCoded(weight) && !operands.input.scale.empty();
    c.dtype = only_input_is_coded ? weight : Type(operands.input.value);
    if (weight != c.WeightType()) c.weight_dtype = weight;
    if (!IsCoded(weight)) return;
    c.quantization.per_channel = Elements(Value(operands.weight.scale).shape.value_or(Dims{})) > 1;
    c.quantization.weight_zero_point = ZeroPoint(operands.weight);
    if (!IsCoded(c.dtype)) return;
    c.quantization.input_zero_point = ZeroPoint(operands.input);
    const DType output = is_integer ? DType::kInt32 : Type(operands.output.value);
    if (output != c.OutputType()) c.output_dtype = output;
    if (!operands.output.scale.empty())
      c.quantization.output_zero_point = ZeroPoint(operands.output);
  }

  const OnnxModel& model_;
  std::map<std::string, const OnnxNode*> producers_;
  std::multimap<std::string, const OnnxNode*> consumers_;
};

}  // namespace

Imported ImportOnnx(std::string_view bytes, const ImportOptions& options) {
  const OnnxModel model = ReadOnnxModel(bytes, options);
  const LayerReader reader(model);
  Imported imported{.notes = model.notes};
  for (const OnnxNode& node : model.nodes) {
    if (!node.op.contains("Conv") || node.op.contains("Convert")) continue;
    Layer layer{Excerpt(node.name), "node " + Excerpt(node.name)};
    try {
      layer.conv = Finished(reader.Read(node), options);
    } catch (const Skip& skip) {
      layer.conv = std::unexpected(skip.reason);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", layer.place, error.what()));
    }
    imported.layers.push_back(std::move(layer));
  }
  return imported;
}

}  // namespace convfuzz

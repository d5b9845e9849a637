#include "harness/import/onnx.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/import/onnx_geometry.h"
#include "harness/import/onnx_model.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

std::string InputName(const OnnxNode& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : "";
}

class LayerReader {
 public:
  LayerReader(const OnnxModel& model, Imported& imported) : model_(model), imported_(imported) {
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
    Case c = ReadOnnxGeometry(node, input, Shape(operands.weight.value, "weights"));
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
    int64_t axis = 0;  // That several scales run along.
    bool has_blocks = false;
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
    return CodedBy(*found->second, InputName(*found->second, 0));
  }

  static Operand CodedBy(const OnnxNode& node, const std::string& value) {
    const auto integer = [&](const std::string& key, int64_t usual) {
      return node.integers.contains(key) ? node.integers.at(key)[0] : usual;
    };
    return {value, InputName(node, 1), InputName(node, 2), integer("axis", 1),
            integer("block_size", 0) != 0};
  }

  // Looks through a QuantizeLinear that alone reads `name`, perhaps after one activation.
  Operand Quantized(const std::string& name) const {
    const OnnxNode* node = OnlyConsumer(name);
    if (node != nullptr && (node->op == "Relu" || node->op == "Clip")) {
      node = OnlyConsumer(node->outputs[0]);
    }
    if (node == nullptr || node->op != "QuantizeLinear") return {name};
    return CodedBy(*node, node->outputs[0]);
  }

  // Quantizers may give each later layer its own copy of a QuantizeLinear, and copies count as one.
  const OnnxNode* OnlyConsumer(const std::string& name) const {
    const auto [first, last] = consumers_.equal_range(name);
    if (first == last) return nullptr;
    const OnnxNode* node = first->second;
    const bool alike = std::all_of(first, last, [&](const auto& other) {
      return other.second->op == node->op && other.second->inputs == node->inputs &&
             other.second->integers == node->integers;
    });
    return alike && !node->outputs.empty() ? node : nullptr;
  }

  // Unset if it has no one value, but is chosen at run time.
  std::optional<int32_t> ZeroPoint(const Operand& operand) const {
    const std::string& name = operand.zero_point;
    if (name.empty()) return 0;
    const Dims& codes = Value(name).codes;
    if (!codes.empty()) {
      if (std::ranges::min(codes) == std::ranges::max(codes)) return codes[0];
      throw Skip{"its zero points differ between channels"};
    }
    const auto producer = producers_.find(name);
    if (model_.inputs.contains(name) ||
        (producer != producers_.end() && producer->second->op == "DynamicQuantizeLinear")) {
      imported_.Note("a zero point that is chosen at run time comes from the case's seed");
      return std::nullopt;
    }
    throw Skip{fmt::format("its zero point {} cannot be read: {}", Excerpt(name),
                           model_.unread.contains(name) ? model_.unread.at(name)
                                                        : "the model does not hold its value")};
  }

  int64_t CountScales(const Operand& operand) const {
    return operand.scale.empty() ? 1 : Elements(Shape(operand.scale, "scale"));
  }

  std::optional<int32_t> ActivationZeroPoint(const Operand& operand, std::string_view role) const {
    if (CountScales(operand) != 1) throw Skip{fmt::format("its {} has several scales", role)};
    return ZeroPoint(operand);
  }

  bool IsPerChannel(const Operand& weight, const Case& c) const {
    const int64_t count = CountScales(weight);
    if (count == 1) return false;
    if (weight.has_blocks) throw Skip{"its weights have a scale for each block (block_size)"};
    const int64_t axis = weight.axis < 0 ? weight.axis + std::ssize(c.inputs[0]) : weight.axis;
    // Transposed weights are [in, out / groups, ...], so depthwise ones have both on axis 0.
    const bool is_depthwise = c.groups == c.in_channels() && c.groups == c.out_channels;
    const int64_t out_axis = c.transposed() && !is_depthwise ? 1 : 0;
    if (axis != out_axis) {
      throw Skip{fmt::format(
          "its weights' scales run along {}, not the output channels",
          axis == 1 - out_axis ? "the input channels" : fmt::format("axis {}", weight.axis))};
    }
    if (count != c.out_channels) {
      throw Skip{
          fmt::format("its weights have {} scales for {} output channels", count, c.out_channels)};
    }
    return true;
  }

  void ReadTypes(const Operands& operands, bool is_integer, Case& c) const {
    const DType weight = Type(operands.weight.value);
    // With float weights, dequantizing the input only prepares a float convolution.
    const bool only_input_is_coded = !IsCoded(weight) && !operands.input.scale.empty();
    c.dtype = only_input_is_coded ? weight : Type(operands.input.value);
    if (weight != c.WeightType()) c.weight_dtype = weight;
    if (!IsCoded(weight)) return;
    c.quantization.per_channel = IsPerChannel(operands.weight, c);
    c.quantization.weight_zero_point = ZeroPoint(operands.weight);
    if (!IsCoded(c.dtype)) return;
    c.quantization.input_zero_point = ActivationZeroPoint(operands.input, "input");
    const DType output = is_integer ? DType::kInt32 : Type(operands.output.value);
    if (output != c.OutputType()) c.output_dtype = output;
    if (operands.output.scale.empty()) return;
    c.quantization.output_zero_point = ActivationZeroPoint(operands.output, "output");
  }

  const OnnxModel& model_;
  Imported& imported_;
  std::map<std::string, const OnnxNode*> producers_;
  std::multimap<std::string, const OnnxNode*> consumers_;
};

}  // namespace

Imported ImportOnnx(std::string_view bytes, const std::filesystem::path& folder,
                    const ImportOptions& options) {
  const OnnxModel model = ReadOnnxModel(bytes, folder, options);
  Imported imported{.notes = model.notes};
  const LayerReader reader(model, imported);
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

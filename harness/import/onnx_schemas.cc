#include "harness/import/onnx_schemas.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/case/validate.h"

namespace convfuzz {
namespace {

Dims InferenceList(onnx::InferenceContext& context, const std::string& key, size_t count,
                   int64_t least) {
  Dims values(count, least);
  onnx::getRepeatedAttribute(context, key, values);
  const auto is_bad = [&](int64_t value) { return value < least || value > kMaxDimension; };
  if (values.size() != count || std::ranges::any_of(values, is_bad)) {
    throw onnx::InferenceError("bad " + key);
  }
  return values;
}

void InferPooling(onnx::InferenceContext& context) {
  onnx::propagateElemTypeFromInputToOutput(context, 0, 0);
  if (!onnx::hasInputShape(context, 0)) return;
  onnx::TensorShapeProto shape = onnx::getInputShape(context, 0);
  if (shape.dim_size() < 3) return;
  const size_t rank = shape.dim_size() - 2;
  const Dims kernel = InferenceList(context, "kernel_shape", rank, 1);
  const Dims strides = InferenceList(context, "strides", rank, 1);
  const Dims dilations = InferenceList(context, "dilations", rank, 1);
  const Dims pads = InferenceList(context, "pads", 2 * rank, 0);
  const bool same = onnx::getAttribute(context, "auto_pad", "").starts_with("SAME");
  const bool rounds_up = onnx::getAttribute(context, "ceil_mode", 0) != 0;
  for (size_t i = 0; i < rank; ++i) {
    auto& dim = *shape.mutable_dim(2 + static_cast<int>(i));
    const int64_t input = dim.dim_value();
    dim.Clear();
    if (input < 1 || input > kMaxProducts) continue;
    // Rounding up never adds a window that starts past the input.
    const int64_t starts = (input + (same ? 0 : pads[i]) - 1) / strides[i] + 1;
    const int64_t room = input + pads[i] + pads[rank + i] - dilations[i] * (kernel[i] - 1) - 1;
    if (same) {
      dim.set_dim_value(starts);
    } else if (rounds_up && room > -strides[i]) {
      dim.set_dim_value(std::min(starts, (room + strides[i] - 1) / strides[i] + 1));
    } else if (room >= 0) {
      dim.set_dim_value(room / strides[i] + 1);
    }
  }
  onnx::updateOutputShape(context, 0, shape);
  if (context.getNumOutputs() < 2) return;
  onnx::updateOutputElemType(context, 1, onnx::TensorProto::INT64);
  onnx::updateOutputShape(context, 1, shape);
}

// The library leaves out the axes from the first on which `output_shape` is below the input's.
void InferTransposed(onnx::InferenceContext& context) {
  onnx::OpSchemaRegistry::Schema("ConvTranspose")->GetTypeAndShapeInferenceFunction()(context);
  Dims sizes;
  if (!onnx::getRepeatedAttribute(context, "output_shape", sizes)) return;
  auto& tensor = *context.getOutputType(0)->mutable_tensor_type();
  for (int axis = tensor.shape().dim_size() - 2; axis >= 0 && axis < std::ssize(sizes); ++axis) {
    tensor.mutable_shape()->add_dim()->set_dim_value(sizes[axis]);
  }
}

// The type is `output_dtype`, or else that of the input `like`, or else uint8.
void InferConversion(onnx::InferenceContext& context, size_t like) {
  const int64_t named = onnx::getAttribute(context, "output_dtype", 0);
  if (named == 0 && like < context.getNumInputs() && context.getInputType(like) != nullptr) {
    onnx::propagateElemTypeFromInputToOutput(context, like, 0);
  } else {
    onnx::updateOutputElemType(context, 0,
                               named == 0 ? onnx::TensorProto::UINT8 : static_cast<int32_t>(named));
  }
  if (onnx::hasInputShape(context, 0)) onnx::propagateShapeFromInputToOutput(context, 0, 0);
}

class Corrected : public onnx::ISchemaRegistry {
 public:
  Corrected() {
    for (const char* op : {"AveragePool", "LpPool", "MaxPool"}) {
      own_[op].TypeAndShapeInferenceFunction(InferPooling);
    }
    own_["ConvTranspose"].TypeAndShapeInferenceFunction(InferTransposed);
    own_["DequantizeLinear"].TypeAndShapeInferenceFunction([](auto& c) { InferConversion(c, 1); });
    own_["QuantizeLinear"].TypeAndShapeInferenceFunction([](auto& c) { InferConversion(c, 2); });
  }

  const onnx::OpSchema* GetSchema(const std::string& op, int opset,
                                  const std::string& domain) const override {
    if (domain.empty() && own_.contains(op)) return &own_.at(op);
    return onnx::OpSchemaRegistry::Schema(op, opset, domain);
  }

 private:
  std::map<std::string, onnx::OpSchema> own_;
};

// Whether the corrected schemas read an attribute that the library lacks, or no shape needs it.
bool IsHarmless(const onnx::NodeProto& node, const onnx::AttributeProto& attribute) {
  static const std::set<std::string> kHarmless = {"antialias",    "block_size", "num_outputs",
                                                  "output_dtype", "precision",  "round_mode",
                                                  "saturate"};
  const std::string& key = attribute.name();
  return kHarmless.contains(key) ||
         (key == "keep_aspect_ratio_policy" && attribute.s() == "stretch") ||
         (node.op_type().ends_with("Pool") && (key == "dilations" || key == "ceil_mode"));
}

// ONNX forbids both, and runtimes differ on which wins.
bool HasTwoPaddings(const onnx::NodeProto& node) {
  std::string mode;
  bool has_pads = false;
  bool is_padded = false;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == "auto_pad") mode = attribute.s();
    if (attribute.name() != "pads") continue;
    has_pads = attribute.ints_size() > 0;
    is_padded = std::ranges::any_of(attribute.ints(), [](int64_t pad) { return pad != 0; });
  }
  return mode == "VALID" ? is_padded : has_pads && mode.starts_with("SAME");
}

bool IsMisread(const onnx::NodeProto& node, int opset) {
  if (HasTwoPaddings(node)) return true;
  const auto& known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
  if (schema == nullptr || opset <= known.at("").second) return false;
  if (node.op_type() == "DFT" && opset >= 20) return true;  // Its default axis moved.
  const auto is_new = [&](const onnx::AttributeProto& attribute) {
    return !schema->attributes().contains(attribute.name()) && !IsHarmless(node, attribute);
  };
  for (int i = schema->max_input(); i < node.input_size(); ++i) {
    if (!node.input(i).empty()) return true;
  }
  return std::ranges::any_of(node.attribute(), is_new);
}

// Protobuf's own limit on nesting bounds the recursion.
void Respell(onnx::NodeProto& node, int opset) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (!attribute.has_g()) continue;
    for (onnx::NodeProto& inner : *attribute.mutable_g()->mutable_node()) Respell(inner, opset);
  }
  if (!HasStandardMeaning(node)) return;
  node.clear_domain();
  // From opset 18 every reduction takes its axes as an input, as ReduceSum already did.
  if (opset >= 18 && node.op_type().starts_with("Reduce")) node.set_op_type("ReduceSum");
  if (IsMisread(node, opset)) node.set_op_type("Unknown");
}

}  // namespace

bool HasStandardMeaning(const onnx::NodeProto& node) {
  const bool converts = node.op_type() == "QuantizeLinear" || node.op_type() == "DequantizeLinear";
  return node.domain().empty() || node.domain() == "ai.onnx" ||
         (node.domain() == "com.microsoft" && converts);
}

const onnx::ISchemaRegistry& CorrectedSchemas() {
  static const Corrected kSchemas;
  return kSchemas;
}

void HideWhatTheSchemasMisread(onnx::ModelProto& model) {
  int opset = 1;
  for (const auto& entry : model.opset_import()) {
    if (entry.domain().empty() || entry.domain() == "ai.onnx")
      opset = static_cast<int>(entry.version());
  }
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) Respell(node, opset);
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) Respell(node, opset);
  }
}

}  // namespace convfuzz

#include "harness/import/onnx_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "harness/import/onnx_external.h"
#include "harness/import/onnx_inference.h"
#include "harness/import/onnx_schemas.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

using Sizes = std::map<std::string, int64_t>;

// Calls `visit(name, axis, dimension)` for each dimension of `value` that has no size. One with no
// name of its own is called "TENSOR:AXIS".
template <typename Visit>
void ForEachDynamic(onnx::ValueInfoProto& value, Visit visit) {
  if (!value.type().tensor_type().has_shape()) return;
  int axis = 0;
  for (auto& dim : *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
    if (dim.has_dim_value() && dim.dim_value() < 0) dim.clear_dim_value();
    if (!dim.has_dim_value()) {
      const bool is_named = !dim.dim_param().empty() && dim.dim_param() != "?";
      visit(is_named ? dim.dim_param() : fmt::format("{}:{}", value.name(), axis), axis, dim);
    }
    ++axis;
  }
}

void SizeDynamicDimensions(onnx::GraphProto& graph, const ImportOptions& options,
                           std::vector<std::string>& notes) {
  Sizes sizes;
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    ForEachDynamic(input, [&](const std::string& name, int axis, auto& dim) {
      const auto given = options.dims.find(name);
      const int64_t usual = axis == 0 ? options.batch.value_or(1) : kDefaultDynamicSize;
      if (given != options.dims.end()) {
        sizes.insert(*given);
      } else if (sizes.emplace(name, usual).second) {
        notes.push_back(fmt::format("took the dynamic dimension {0} as {1}; --dim {0}=N sets it",
                                    Excerpt(name), usual));
      }
      dim.set_dim_value(sizes.at(name));
    });
  }
  for (const auto& [name, size] : options.dims) {
    if (sizes.contains(name)) continue;
    std::vector<std::string> names;
    for (const auto& entry : sizes) names.push_back(Excerpt(entry.first));
    throw InputError(fmt::format("--dim names {}, but the inputs' dynamic dimensions are [{}]",
                                 Excerpt(name), fmt::join(names, ", ")));
  }
  for (auto* values : {graph.mutable_value_info(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& value : *values) {
      ForEachDynamic(value, [&](const std::string& name, int /*axis*/, auto& dim) {
        if (sizes.contains(name)) dim.set_dim_value(sizes.at(name));
      });
    }
  }
}

std::string TypeName(int type) {
  if (type == onnx::TensorProto::UNDEFINED) return "";
  if (!onnx::TensorProto::DataType_IsValid(type)) return fmt::format("number {}", type);
  return onnx::TensorProto::DataType_Name(static_cast<onnx::TensorProto::DataType>(type));
}

OnnxValue ValueOf(const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  OnnxValue value{TypeName(tensor.elem_type())};
  if (!tensor.has_shape()) return value;
  Dims shape;
  for (const auto& dim : tensor.shape().dim()) {
    if (!dim.has_dim_value()) return value;
    shape.push_back(dim.dim_value());
  }
  value.shape = std::move(shape);
  return value;
}

template <typename Code>
Dims CodesOf(const onnx::TensorProto& tensor) {
  std::vector<Code> raw(tensor.raw_data().size() / sizeof(Code));
  if (raw.empty()) return {tensor.int32_data().begin(), tensor.int32_data().end()};
  std::memcpy(raw.data(), tensor.raw_data().data(), raw.size() * sizeof(Code));
  return {raw.begin(), raw.end()};
}

OnnxValue ValueOf(const onnx::TensorProto& tensor) {
  OnnxValue value{TypeName(tensor.data_type()), Dims(tensor.dims().begin(), tensor.dims().end())};
  if (tensor.dims_size() > 1) return value;
  if (value.type == "INT8") value.codes = CodesOf<int8_t>(tensor);
  if (value.type == "UINT8") value.codes = CodesOf<uint8_t>(tensor);
  if (value.type == "INT16") value.codes = CodesOf<int16_t>(tensor);
  if (value.type == "INT32") value.codes = CodesOf<int32_t>(tensor);
  return value;
}

// Protobuf's own limit on nesting bounds the recursion.
void AddNode(const onnx::NodeProto& proto, bool is_nested, OnnxModel& model) {
  OnnxNode node{
      .name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
      .op = HasStandardMeaning(proto) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
      .inputs = {proto.input().begin(), proto.input().end()},
      .outputs = {proto.output().begin(), proto.output().end()},
      .is_nested = is_nested};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    const std::string& name = attribute.name();
    if (attribute.has_i() || attribute.type() == onnx::AttributeProto::INT) {
      node.integers[name] = {attribute.i()};
    } else if (attribute.ints_size() > 0) {
      node.integers[name] = {attribute.ints().begin(), attribute.ints().end()};
    } else if (attribute.has_s()) {
      node.strings[name] = attribute.s();
    } else if (attribute.type() != onnx::AttributeProto::INTS) {
      node.others.push_back(name);
    }
    if (attribute.has_t() && !is_nested && !node.outputs.empty()) {
      const std::string& output = node.outputs[0];
      if (node.op == "Constant") model.values[output] = ValueOf(attribute.t());
      if (node.op == "ConstantOfShape") model.values[output].codes = ValueOf(attribute.t()).codes;
    }
    for (const onnx::NodeProto& inner : attribute.g().node()) AddNode(inner, true, model);
  }
  if ((node.op == "Identity" || node.op == "Cast") && !is_nested && !node.inputs.empty() &&
      !node.outputs.empty()) {
    model.values[node.outputs[0]].codes = model.values[node.inputs[0]].codes;
  }
  model.nodes.push_back(std::move(node));
}

}  // namespace

OnnxModel ReadOnnxModel(std::string_view bytes, const std::filesystem::path& folder,
                        const ImportOptions& options) {
  onnx::ModelProto proto;
  if (!proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw InputError("is truncated, or is not an ONNX model");
  }
  if (!proto.has_graph()) throw InputError("has no graph: it is truncated, or is not a model");
  if (proto.opset_import().empty() && proto.ir_version() >= 3) {
    throw InputError("has no opset_import: it is truncated");
  }
  OnnxModel model;
  SizeDynamicDimensions(*proto.mutable_graph(), options, model.notes);
  model.unread = LoadSmallExternalTensors(*proto.mutable_graph(), folder);
  const onnx::GraphProto inferred = InferShapes(proto, model.notes);
  for (const auto* values : {&inferred.value_info(), &inferred.output(), &proto.graph().input()}) {
    for (const onnx::ValueInfoProto& info : *values) model.values[info.name()] = ValueOf(info);
  }
  for (const onnx::ValueInfoProto& input : proto.graph().input()) model.inputs.insert(input.name());
  for (const onnx::TensorProto& tensor : proto.graph().initializer()) {
    model.inputs.erase(tensor.name());
    model.values[tensor.name()] = ValueOf(tensor);
  }
  for (const onnx::NodeProto& node : proto.graph().node()) AddNode(node, false, model);
  for (const onnx::FunctionProto& function : proto.functions()) {
    for (const onnx::NodeProto& node : function.node()) AddNode(node, true, model);
  }
  return model;
}

}  // namespace convfuzz

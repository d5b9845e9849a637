#include "harness/import/onnx_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/shape_inference/implementation.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "harness/case/error.h"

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

// Never returns. Writes a graph that has only the inferred types, and any error as its doc_string.
[[noreturn]] void InferInChild(onnx::ModelProto& model, int descriptor) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(60);
  onnx::GraphProto inferred;
  try {
    const onnx::ShapeInferenceOptions lenient(/*check_type=*/false, /*error_mode=*/0,
                                              /*enable_data_propagation=*/true);
    onnx::shape_inference::InferShapes(model, onnx::OpSchemaRegistry::Instance(), lenient);
  } catch (const std::exception& error) {
    inferred.set_doc_string(Excerpt(error.what()));
  }
  *inferred.mutable_value_info() = model.graph().value_info();
  *inferred.mutable_output() = model.graph().output();
  _exit(inferred.SerializeToFileDescriptor(descriptor) ? 0 : 1);
}

// ONNX's inference trusts its model, and dies on such things as a stride of 0, so a child runs it.
onnx::GraphProto InferShapes(onnx::ModelProto& model) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw HarnessError("cannot make a pipe for shape inference");
  const pid_t child = fork();
  if (child == 0) InferInChild(model, ends[1]);
  close(ends[1]);
  onnx::GraphProto inferred;
  const bool parsed = inferred.ParseFromFileDescriptor(ends[0]);
  close(ends[0]);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    throw HarnessError("cannot start a process for shape inference");
  }
  if (!parsed || status != 0) {
    inferred.Clear();
    inferred.set_doc_string("it crashed or hung on this model");
  }
  return inferred;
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
  return value;
}

// Protobuf's own limit on nesting bounds the recursion.
void AddNode(const onnx::NodeProto& proto, bool is_nested, OnnxModel& model) {
  const bool is_standard = proto.domain().empty() || proto.domain() == "ai.onnx";
  OnnxNode node{
      .name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
      .op = is_standard ? proto.op_type() : proto.domain() + "." + proto.op_type(),
      .inputs = {proto.input().begin(), proto.input().end()},
      .outputs = {proto.output().begin(), proto.output().end()},
      .is_nested = is_nested};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    const std::string& name = attribute.name();
    if (attribute.has_i() || attribute.type() == onnx::AttributeProto::INT) {
      node.integers[name] = {attribute.i()};
    } else if (attribute.ints_size() > 0) {
      node.integers[name] = {attribute.ints().begin(), attribute.ints().end()};
    }
    if (attribute.has_s()) node.strings[name] = attribute.s();
    if (attribute.has_t() && node.op == "Constant" && !is_nested && !node.outputs.empty()) {
      model.values[node.outputs[0]] = ValueOf(attribute.t());
    }
    for (const onnx::NodeProto& inner : attribute.g().node()) AddNode(inner, true, model);
  }
  model.nodes.push_back(std::move(node));
}

}  // namespace

OnnxModel ReadOnnxModel(std::string_view bytes, const ImportOptions& options) {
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
  const onnx::GraphProto inferred = InferShapes(proto);
  if (inferred.has_doc_string()) {
    model.notes.push_back("ONNX's shape inference stopped early: " + inferred.doc_string());
  }
  for (const onnx::GraphProto* graph : {&proto.graph(), &inferred}) {
    for (const auto* values : {&graph->value_info(), &graph->output(), &graph->input()}) {
      for (const onnx::ValueInfoProto& info : *values) model.values[info.name()] = ValueOf(info);
    }
  }
  for (const onnx::TensorProto& tensor : proto.graph().initializer()) {
    model.values[tensor.name()] = ValueOf(tensor);
  }
  for (const onnx::NodeProto& node : proto.graph().node()) AddNode(node, false, model);
  for (const onnx::FunctionProto& function : proto.functions()) {
    for (const onnx::NodeProto& node : function.node()) AddNode(node, true, model);
  }
  return model;
}

}  // namespace convfuzz

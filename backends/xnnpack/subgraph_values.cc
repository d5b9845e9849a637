#include "backends/xnnpack/subgraph_values.h"

#include <fmt/format.h>

#include "backends/xnnpack/convolution.h"

namespace convfuzz::xnnpack {
namespace {

std::optional<Argument> Datatype(DType type, bool per_channel) {
  switch (type) {
    case DType::kF32:
      return CONVFUZZ_XNN_CONSTANT(xnn_datatype_fp32);
    case DType::kF16:
      return CONVFUZZ_XNN_CONSTANT(xnn_datatype_fp16);
    case DType::kQint8:
      return per_channel ? CONVFUZZ_XNN_CONSTANT(xnn_datatype_qcint8)
                         : CONVFUZZ_XNN_CONSTANT(xnn_datatype_qint8);
    case DType::kQuint8:
      return CONVFUZZ_XNN_CONSTANT(xnn_datatype_quint8);
    case DType::kInt32:
      return per_channel ? CONVFUZZ_XNN_CONSTANT(xnn_datatype_qcint32)
                         : CONVFUZZ_XNN_CONSTANT(xnn_datatype_qint32);
    default:
      return std::nullopt;
  }
}

std::vector<size_t> Sizes(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::vector<size_t> Nhwc(const Dims& shape) {
  return Sizes({shape[0], shape.size() == 4 ? shape[2] : 1, shape.back(), shape[1]});
}

}  // namespace

bool HasDatatype(DType type) { return Datatype(type, false).has_value(); }

void SubgraphValues::Create(Calls& calls, size_t most_externals) {
  subgraph_.name = calls.Declare("xnn_subgraph_t", "subgraph");
  calls.Must(CONVFUZZ_XNN_FUNCTION(xnn_create_subgraph),
             {{static_cast<int64_t>(most_externals), "external_value_ids"},
              Flags({}),
              subgraph_.Address()});
}

Argument SubgraphValues::RuntimeFlags() const {
  Arguments flags;
  if (force_f16_) flags.push_back(CONVFUZZ_XNN_CONSTANT(XNN_FLAG_FORCE_FP16_INFERENCE));
  if (kProfiles) flags.push_back(CONVFUZZ_XNN_NEWER_CONSTANT(XNN_FLAG_BASIC_PROFILING));
  return Flags(flags);
}

DType SubgraphValues::Stored(DType type) const {
  return force_f16_ && type == DType::kF16 ? DType::kF32 : type;
}

Tensor SubgraphValues::Stored(const Tensor& tensor) const {
  return Stored(tensor.type) == tensor.type ? tensor : Converted(tensor, Stored(tensor.type));
}

Argument SubgraphValues::Input(Calls& calls, const char* role, std::span<const Tensor> tensors) {
  const Tensor& first = tensors[0];
  const auto bind = [this, role, tensors](Calls& run, size_t input) {
    const Tensor& tensor = tensors[input];
    return run.Input(role, Stored(tensor), Strides(tensor.shape, Order::kChannelsLast));
  };
  return Define(
      calls,
      {role, first.type, Nhwc(first.shape), first.quantization, Null(), {}, bind, false, tensors});
}

Argument SubgraphValues::Output(Calls& calls, DType type,
                                const std::function<Dims(size_t input)>& shape,
                                const Quantization& quantization) {
  const auto bind = [stored = Stored(type), shape](Calls& run, size_t input) {
    const Dims dims = shape(input);
    return run.Output("output", stored, dims, Strides(dims, Order::kChannelsLast));
  };
  last_output_ = externals_.size();
  Argument id =
      Define(calls, {"output", type, Nhwc(shape(0)), quantization, Null(), {}, bind, true});
  externals_.back().output_shape = shape;
  return id;
}

Argument SubgraphValues::Internal(Calls& calls, DType type, const Dims& shape,
                                  const Quantization& quantization) {
  return Define(calls, {"internal", type, Nhwc(shape), quantization});
}

Argument SubgraphValues::Kernel(Calls& calls, const Tensor& weight, const Geometry& conv,
                                KernelForm form) {
  const int64_t height = Height(conv).kernel;
  const int64_t width = Width(conv).kernel;
  const Dims dims = form.depthwise ? Dims{1, height, width, conv.out_channels}
                                   : Dims{conv.out_channels, height, width, conv.group_in()};
  Definition value{"kernel", weight.type, Sizes(dims), weight.quantization};
  if (form.per_channel) value.channel_dim = form.depthwise ? 3 : 0;
  const Buffer buffer = KernelBuffer(calls, Stored(weight), conv, form.depthwise);
  if (form.external) {
    value.bind = [buffer](Calls& /*run*/, size_t /*input*/) { return Buffer(buffer); };
  } else {
    value.data = buffer.Data();
  }
  return Define(calls, std::move(value));
}

Argument SubgraphValues::Vector(Calls& calls, const char* role, const Tensor& tensor,
                                bool per_channel) {
  Definition value{role, tensor.type, Sizes(tensor.shape), tensor.quantization,
                   calls.Input(role, Stored(tensor), {1}).Data()};
  if (per_channel && std::ssize(tensor.quantization.scales) == tensor.shape[0]) {
    value.channel_dim = 0;
  }
  return Define(calls, std::move(value));
}

Argument SubgraphValues::Define(Calls& calls, Definition value) {
  Arguments arguments = {Subgraph(), *Datatype(Stored(value.type), value.channel_dim.has_value())};
  arguments.reserve(10);
  Function function = CONVFUZZ_XNN_FUNCTION(xnn_define_tensor_value);
  if (value.channel_dim) {
    function = CONVFUZZ_XNN_FUNCTION(xnn_define_channelwise_quantized_tensor_value);
    arguments.push_back(ScaleBuffer(calls, "scales", value.quantization).Data());
  } else if (IsCoded(value.type)) {
    function = CONVFUZZ_XNN_FUNCTION(xnn_define_quantized_tensor_value);
    arguments.push_back({int64_t{value.quantization.zero_point}, "zero_point"});
    arguments.push_back({value.quantization.Scale(), "scale"});
  }
  arguments.push_back({std::ssize(value.dims)});
  if (value.channel_dim) arguments.push_back({*value.channel_dim, "channel_dim"});
  arguments.push_back(calls.SizeList(value.dims, nullptr));
  arguments.push_back(std::move(value.data));
  if (value.bind) {
    arguments.push_back({std::ssize(externals_), "external_id"});
    arguments.push_back(value.is_output ? CONVFUZZ_XNN_CONSTANT(XNN_VALUE_FLAG_EXTERNAL_OUTPUT)
                                        : CONVFUZZ_XNN_CONSTANT(XNN_VALUE_FLAG_EXTERNAL_INPUT));
  } else {
    arguments.insert(arguments.end(), {NoValue(), Flags({})});
  }
  Variable<uint32_t> id{calls.Declare("uint32_t", std::string(value.role) + "_id")};
  arguments.push_back(id.Address());
  calls.Try(function, arguments);
  if (value.bind) externals_.push_back({id.Get(), std::move(value.bind), value.inputs});
  return id.Get();
}

void SubgraphValues::Reshape(Calls& calls, const Argument& runtime, size_t input) const {
  for (const External& external : externals_) {
    if (external.inputs.empty()) continue;
    const std::vector<size_t> dims = Nhwc(external.inputs[input].shape);
    calls.Try(CONVFUZZ_XNN_NEWER_FUNCTION(xnn_reshape_external_value),
              {runtime, external.id, {std::ssize(dims)}, calls.SizeList(dims, nullptr)});
  }
  calls.Try(CONVFUZZ_XNN_NEWER_FUNCTION(xnn_reshape_runtime), {runtime});
}

void SubgraphValues::CheckOutputShapes(Calls& calls, const Argument& runtime, size_t input) const {
  for (const External& external : externals_) {
    if (!external.output_shape) continue;
    calls.ExpectShape(runtime, external.id, Nhwc(external.output_shape(input)));
  }
}

std::vector<Buffer> SubgraphValues::SetUp(Calls& calls, const Argument& runtime,
                                          size_t input) const {
  std::vector<Buffer> buffers;
  std::vector<xnn_external_value> bindings;
  std::string text;
  for (const External& external : externals_) {
    const Argument data = buffers.emplace_back(external.bind(calls, input)).Data();
    bindings.push_back({As<uint32_t>(external.id), As<void*>(data)});
    if (calls.printing()) {
      text += fmt::format("{}{{{}, {}}}", text.empty() ? "" : ", ", external.id.text, data.text);
    }
  }
  calls.Try(
      kReshapes ? CONVFUZZ_XNN_NEWER_FUNCTION(xnn_setup_runtime_v2)
                : CONVFUZZ_XNN_FUNCTION(xnn_setup_runtime),
      {runtime,
       {std::ssize(bindings)},
       {static_cast<const void*>(bindings.data()), nullptr, "Externals{" + text + "}.data()"}});
  return buffers;
}

}  // namespace convfuzz::xnnpack

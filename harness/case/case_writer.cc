#include <cmath>

#include "harness/case/case_file.h"
#include "harness/case/files.h"
#include "harness/case/json.h"

namespace convfuzz {
namespace {

// Whole numbers are written without a fraction, as codes and most exact data are.
Json Number(double value) {
  if (value == std::trunc(value) && std::abs(value) < 0x1p53) return static_cast<int64_t>(value);
  return value;
}

template <typename T>
Json Numbers(const std::vector<T>& values) {
  Json list = Json::array();
  for (const T value : values) list.push_back(Number(value));
  return list;
}

Json ToJson(const PerAxis& argument) {
  return argument.is_list ? Json(argument.values) : Json(argument.values[0]);
}

Json ToJson(const Padding& padding) {
  if (padding.kind == PaddingKind::kSymmetric) return ToJson(padding.symmetric);
  if (padding.kind == PaddingKind::kPairs) return padding.pairs;
  return Name(padding.kind);
}

Json ToJson(const Layout& layout) {
  if (!layout.HasGaps()) return Name(layout.order);
  Json json = {{"order", Name(layout.order)}};
  if (layout.input_channel_gap != 0) json["input_channel_gap"] = layout.input_channel_gap;
  if (layout.input_row_gap != 0) json["input_row_gap"] = layout.input_row_gap;
  if (layout.output_channel_gap != 0) json["output_channel_gap"] = layout.output_channel_gap;
  return json;
}

Json ToJson(const PadStep& step) {
  return {{"op", "pad"}, {"mode", Name(step.mode)}, {"padding", step.padding}};
}

Json ToJson(const Step& step) {
  if (step.kind == StepKind::kClamp) {
    return {{"op", "clamp"}, {"min", Number(step.min)}, {"max", Number(step.max)}};
  }
  if (step.kind != StepKind::kConv) return Name(step.kind);
  return {{"op", "conv"},          {"out_channels", step.out_channels}, {"kernel", step.kernel},
          {"stride", step.stride}, {"padding", step.padding},           {"groups", step.groups}};
}

Json ToJson(const QuantizationSpec& q) {
  Json json = Json::object();
  if (q.per_channel) json["per_channel"] = *q.per_channel;
  if (q.input_scale) json["input_scale"] = *q.input_scale;
  if (q.input_zero_point) json["input_zero_point"] = *q.input_zero_point;
  if (q.weight_scale.size() == 1) json["weight_scale"] = q.weight_scale[0];
  if (q.weight_scale.size() > 1) json["weight_scale"] = q.weight_scale;
  if (q.weight_zero_point) json["weight_zero_point"] = *q.weight_zero_point;
  if (q.bias_scale) json["bias_scale"] = *q.bias_scale;
  if (q.output_scale) json["output_scale"] = *q.output_scale;
  if (q.output_zero_point) json["output_zero_point"] = *q.output_zero_point;
  return json;
}

Json ToJson(const DataSpec& data) {
  Json json = Json::object();
  if (data.mode != DataMode::kExact) json["mode"] = Name(data.mode);
  if (data.sparse_pass) json["sparse_pass"] = *data.sparse_pass;
  if (data.magnitude != DataSpec::kDefaultMagnitude) json["magnitude"] = data.magnitude;
  if (data.full_range) json["full_range"] = true;
  if (data.reach_bounds) json["reach_bounds"] = true;
  return json;
}

Json ToJson(const ExplicitTensors& tensors) {
  Json json = Json::object();
  if (!tensors.weight.empty()) json["weight"] = Numbers(tensors.weight);
  if (!tensors.bias.empty()) json["bias"] = Numbers(tensors.bias);
  for (const auto& input : tensors.inputs) json["inputs"].push_back(Numbers(input));
  return json;
}

Json ToJson(const FoundOn& place) {
  return {{"backend", place.backend},
          {"options", place.options},
          {"version", place.version},
          {"implementation", place.implementation}};
}

}  // namespace

Json CaseToJson(const Case& c) {
  static const Case defaults;
  Json json = Json::object();
  // Growing an ordered object copies all that it holds.
  json.get_ref<Json::object_t&>().reserve(26);
  json["convfuzz_case"] = kCaseFormat;
  json["op"] = Name(c.op);
  json["inputs"] = c.inputs;
  json["out_channels"] = c.out_channels;
  json["kernel"] = ToJson(c.kernel);
  if (c.stride != defaults.stride) json["stride"] = ToJson(c.stride);
  if (c.dilation != defaults.dilation) json["dilation"] = ToJson(c.dilation);
  if (c.padding != defaults.padding) json["padding"] = ToJson(c.padding);
  if (c.output_padding.size() > 1) {
    for (const PerAxis& amount : c.output_padding) {
      json["output_padding"]["per_input"].push_back(ToJson(amount));
    }
  } else if (c.output_padding != defaults.output_padding) {
    json["output_padding"] = ToJson(c.output_padding[0]);
  }
  if (c.groups != 1) json["groups"] = c.groups;
  if (c.bias) json["bias"] = true;
  if (c.dtype != defaults.dtype) json["dtype"] = Name(c.dtype);
  if (c.weight_dtype) json["weight_dtype"] = Name(*c.weight_dtype);
  if (c.output_dtype) json["output_dtype"] = Name(*c.output_dtype);
  if (c.quantization != defaults.quantization) json["quantization"] = ToJson(c.quantization);
  if (c.layout) json["layout"] = ToJson(*c.layout);
  if (c.weight_layout) json["weight_layout"] = Name(*c.weight_layout);
  if (c.runtime_weights) json["runtime_weights"] = true;
  for (const PadStep& step : c.before) json["before"].push_back(ToJson(step));
  for (const Step& step : c.then) json["then"].push_back(ToJson(step));
  if (c.seed != 0) json["seed"] = c.seed;
  if (c.data != defaults.data) json["data"] = ToJson(c.data);
  if (!c.tensors.empty()) json["tensors"] = ToJson(c.tensors);
  if (c.guard != defaults.guard) json["guard"] = Name(c.guard);
  if (!c.note.empty()) json["note"] = c.note;
  if (c.found_on) json["found_on"] = ToJson(*c.found_on);
  return json;
}

std::string FormatCase(const Case& c) { return Dump(CaseToJson(c)); }

void SaveCase(const std::filesystem::path& path, const Case& c) {
  WriteFile(path, FormatCase(c) + '\n');
}

}  // namespace convfuzz

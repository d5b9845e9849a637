#include <algorithm>
#include <cmath>
#include <limits>

#include "harness/case/case_file.h"
#include "harness/case/error.h"
#include "harness/case/files.h"
#include "harness/case/json.h"
#include "harness/case/validate.h"

namespace convfuzz {
namespace {

Dims ReadDims(const Field& field) { return field.List(&Field::Integer); }

std::vector<double> ReadNumbers(const Field& field) { return field.List(&Field::Number); }

int32_t ReadInt32(const Field& field) {
  if (!std::in_range<int32_t>(field.Integer())) field.Reject("a 32-bit integer");
  return static_cast<int32_t>(field.Integer());
}

float ReadFloat(const Field& field) {
  if (std::abs(field.Number()) > std::numeric_limits<float>::max()) field.Reject("a 32-bit float");
  return static_cast<float>(field.Number());
}

uint64_t ReadSeed(const Field& field) {
  if (field.json().is_number_unsigned()) return field.json().get<uint64_t>();
  if (field.Integer() < 0) field.Reject("an integer from 0 up");
  return field.Integer();
}

PerAxis ReadPerAxis(const Field& field) {
  return field.json().is_array() ? PerAxis::List(ReadDims(field))
                                 : PerAxis::Scalar(field.Integer());
}

Padding ReadPadding(const Field& field) {
  const Json& json = field.json();
  if (json.is_string()) {
    const auto kind = FromName<PaddingKind>(field.Text());
    if (!kind || *kind < PaddingKind::kValid) {
      field.Reject(R"(amounts, "valid", "same", "same_upper" or "same_lower")");
    }
    return {*kind};
  }
  if (!json.is_array() || json.empty() || !json[0].is_array()) {
    return Padding::Symmetric(ReadPerAxis(field));
  }
  return Padding::Pairs(field.List([](const Field& item) {
    const Dims pair = ReadDims(item);
    if (pair.size() != 2) item.Reject("a pair [begin, end]");
    return PadPair{pair[0], pair[1]};
  }));
}

std::vector<PerAxis> ReadOutputPadding(const Field& field) {
  if (!field.json().is_object()) return {ReadPerAxis(field)};
  field.AllowOnly({"per_input"});
  return field["per_input"].List(ReadPerAxis);
}

Layout ReadLayout(const Field& field) {
  if (!field.json().is_object()) return {field.Named<Order>()};
  field.AllowOnly({"order", "input_channel_gap", "input_row_gap", "output_channel_gap"});
  Layout layout{field["order"].Named<Order>()};
  field.Take("input_channel_gap", layout.input_channel_gap, &Field::Integer);
  field.Take("input_row_gap", layout.input_row_gap, &Field::Integer);
  field.Take("output_channel_gap", layout.output_channel_gap, &Field::Integer);
  return layout;
}

PadStep ReadPadStep(const Field& field, size_t rank) {
  const bool bare = !field.json().is_object();
  const Field op = bare ? field : field["op"];
  if (op.json() != "pad") op.Reject(R"("pad")");
  PadStep step{PadMode::kZeros, std::vector<PadPair>(rank, {1, 1})};
  if (bare) return step;
  field.AllowOnly({"op", "mode", "padding"});
  field.Take("mode", step.mode, &Field::Named<PadMode>);
  const auto amounts = field.Find("padding");
  if (!amounts) return step;
  const Padding padding = ReadPadding(*amounts);
  const size_t count = padding.symmetric.values.size();
  if (padding.kind == PaddingKind::kPairs) {
    step.padding = padding.pairs;
  } else if (padding.kind == PaddingKind::kSymmetric && (count == 1 || count == rank)) {
    for (size_t i = 0; i < rank; ++i) step.padding[i].fill(padding.symmetric[i]);
  } else {
    amounts->Reject("one amount, or an amount or a pair per spatial axis");
  }
  return step;
}

Step ReadStep(const Field& field) {
  if (!field.json().is_object()) return {field.Named<StepKind>()};
  Step step{field["op"].Named<StepKind>()};
  if (step.kind == StepKind::kClamp) {
    field.AllowOnly({"op", "min", "max"});
    step.min = ReadFloat(field["min"]);
    step.max = ReadFloat(field["max"]);
  } else if (step.kind == StepKind::kConv) {
    field.AllowOnly({"op", "out_channels", "kernel", "stride", "padding", "groups"});
    field.Take("out_channels", step.out_channels, &Field::Integer);
    field.Take("kernel", step.kernel, &Field::Integer);
    field.Take("stride", step.stride, &Field::Integer);
    field.Take("padding", step.padding, &Field::Integer);
    field.Take("groups", step.groups, &Field::Integer);
  } else {
    field.AllowOnly({"op"});
  }
  return step;
}

QuantizationSpec ReadQuantization(const Field& field) {
  field.AllowOnly({"per_channel", "input_scale", "input_zero_point", "weight_scale",
                   "weight_zero_point", "bias_scale", "output_scale", "output_zero_point"});
  QuantizationSpec q;
  field.Take("per_channel", q.per_channel, &Field::Bool);
  field.Take("input_scale", q.input_scale, ReadFloat);
  field.Take("input_zero_point", q.input_zero_point, ReadInt32);
  field.Take("weight_scale", q.weight_scale, [](const Field& scale) {
    return scale.json().is_array() ? scale.List(ReadFloat) : std::vector{ReadFloat(scale)};
  });
  field.Take("weight_zero_point", q.weight_zero_point, ReadInt32);
  field.Take("bias_scale", q.bias_scale, ReadFloat);
  field.Take("output_scale", q.output_scale, ReadFloat);
  field.Take("output_zero_point", q.output_zero_point, ReadInt32);
  return q;
}

DataSpec ReadData(const Field& field) {
  if (!field.json().is_object()) return {field.Named<DataMode>()};
  field.AllowOnly({"mode", "sparse_pass", "magnitude", "full_range", "reach_bounds"});
  DataSpec data;
  field.Take("mode", data.mode, &Field::Named<DataMode>);
  field.Take("sparse_pass", data.sparse_pass, &Field::Integer);
  field.Take("magnitude", data.magnitude, &Field::Integer);
  field.Take("full_range", data.full_range, &Field::Bool);
  field.Take("reach_bounds", data.reach_bounds, &Field::Bool);
  return data;
}

ExplicitTensors ReadTensors(const Field& field) {
  field.AllowOnly({"weight", "bias", "inputs"});
  ExplicitTensors tensors;
  field.Take("weight", tensors.weight, ReadNumbers);
  field.Take("bias", tensors.bias, ReadNumbers);
  field.Take("inputs", tensors.inputs, [](const Field& list) { return list.List(ReadNumbers); });
  return tensors;
}

FoundOn ReadFoundOn(const Field& field) {
  field.AllowOnly({"backend", "options", "version", "implementation"});
  FoundOn place{field["backend"].Text()};
  field.Take("options", place.options, &Field::Text);
  field.Take("version", place.version, &Field::Text);
  field.Take("implementation", place.implementation, &Field::Text);
  return place;
}

}  // namespace

Case CaseFromJson(const Json& json) {
  const Field file(json);
  if (const auto version = file.Find("convfuzz_case");
      version && version->Integer() != kCaseFormat) {
    version->Reject(fmt::format("{}; a later format needs a later convfuzz", kCaseFormat));
  }
  file.AllowOnly({"convfuzz_case",  "op",
                  "inputs",         "out_channels",
                  "kernel",         "stride",
                  "dilation",       "padding",
                  "output_padding", "groups",
                  "bias",           "dtype",
                  "weight_dtype",   "output_dtype",
                  "quantization",   "layout",
                  "weight_layout",  "runtime_weights",
                  "before",         "then",
                  "seed",           "data",
                  "tensors",        "guard",
                  "note",           "found_on"});
  Case c;
  file.Take("op", c.op, &Field::Named<Op>);
  c.inputs = file["inputs"].List([](const Field& shape) {
    if (!shape.json().is_array()) shape.Reject("a shape, as in \"inputs\": [[1, 3, 8, 8]]");
    return ReadDims(shape);
  });
  c.out_channels = file["out_channels"].Integer();
  c.kernel = ReadPerAxis(file["kernel"]);
  file.Take("stride", c.stride, ReadPerAxis);
  file.Take("dilation", c.dilation, ReadPerAxis);
  file.Take("padding", c.padding, ReadPadding);
  file.Take("output_padding", c.output_padding, ReadOutputPadding);
  file.Take("groups", c.groups, &Field::Integer);
  file.Take("bias", c.bias, &Field::Bool);
  file.Take("dtype", c.dtype, &Field::Named<DType>);
  file.Take("weight_dtype", c.weight_dtype, &Field::Named<DType>);
  file.Take("output_dtype", c.output_dtype, &Field::Named<DType>);
  file.Take("quantization", c.quantization, ReadQuantization);
  file.Take("layout", c.layout, ReadLayout);
  file.Take("weight_layout", c.weight_layout, &Field::Named<Order>);
  file.Take("runtime_weights", c.runtime_weights, &Field::Bool);
  // The validator has yet to see the inputs, and rejects any whose rank is out of this range.
  const size_t rank = c.inputs.empty() ? 1 : std::clamp<size_t>(c.inputs[0].size(), 3, 5) - 2;
  file.Take("before", c.before, [rank](const Field& steps) {
    return steps.List([rank](const Field& step) { return ReadPadStep(step, rank); });
  });
  file.Take("then", c.then, [](const Field& steps) { return steps.List(ReadStep); });
  file.Take("seed", c.seed, ReadSeed);
  file.Take("data", c.data, ReadData);
  file.Take("tensors", c.tensors, ReadTensors);
  file.Take("guard", c.guard, &Field::Named<GuardSide>);
  file.Take("note", c.note, &Field::Text);
  file.Take("found_on", c.found_on, ReadFoundOn);
  if (const auto flaw = FindFlaw(c)) throw InputError(*flaw);
  return c;
}

Case ParseCase(std::string_view text) { return CaseFromJson(ParseJson(text)); }

Case LoadCase(const std::filesystem::path& path) {
  return ParseFile(path, kMaxCaseBytes, ParseCase);
}

}  // namespace convfuzz

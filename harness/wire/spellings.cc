#include "harness/wire/spellings.h"

#include <algorithm>
#include <utility>

#include "harness/case/case_file.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/wire/stored.h"

namespace convfuzz {

template <>
struct Spelling<Axis> {
  static void Write(JsonText& out, const Axis& axis) {
    out.text += '[';
    ForEachKey<Axis>([&](const auto& key) {
      out.Separate();
      WriteJson(out, axis.*key.member);
    });
    out.text += ']';
  }
};

namespace {

std::string_view BytesAt(const Field& offset, int64_t size, const Reading& reading) {
  const int64_t first = offset.Integer();
  const int64_t room = std::ssize(reading.payload);
  if (first < 0 || size < 0 || first > room || size > room - first) {
    throw InputError(fmt::format("{} bytes at offset {} are not inside the payload of {} bytes",
                                 size, first, room));
  }
  return reading.payload.substr(first, size);
}

// These keys stand in the object of what they quantize, if it has any scales.
void WriteQuantization(JsonText& out, const Quantization& quantization) {
  if (!quantization.scales.empty()) WriteMembers(out, quantization);
}

Quantization ReadQuantization(const Field& field, const Reading& reading) {
  if (!field.Find("scales")) return {};
  auto quantization = Parsed<Quantization>(field, reading);
  if (std::ranges::any_of(quantization.scales, [](float scale) { return scale <= 0; }))
    field["scales"].Reject("positive numbers");
  field["zero_point"];
  return quantization;
}

}  // namespace

void Spelling<Tensor>::Write(JsonText& out, const Tensor& tensor) {
  out.text += '{';
  WriteMembers(out, tensor);
  if (const StoredAs* stored = StoredAs::Of(tensor)) {
    WriteMember(out, "stored", stored->number);
  } else {
    WriteMember(out, "offset",
                tensor.source ? out.Attach(tensor.Held().bytes) : out.Attach(tensor.bytes));
  }
  WriteQuantization(out, tensor.quantization);
  out.text += '}';
}

void Spelling<Tensor>::Read(const Field& field, Tensor& tensor, const Reading& reading) {
  ReadMembers(field, tensor, reading);
  tensor.quantization = ReadQuantization(field, reading);
  if (const auto number = field.Find("stored")) {
    tensor.source = std::make_shared<StoredAs>(Parsed<size_t>(*number));
    return;
  }
  // A library's negative size is its wrong shape, to be judged; such a tensor has no elements.
  const bool empty = std::ranges::any_of(tensor.shape, [](int64_t size) { return size <= 0; });
  const auto bytes =
      std::as_bytes(std::span(BytesAt(field["offset"], empty ? 0 : tensor.ByteCount(), reading)));
  tensor.bytes.assign(bytes.begin(), bytes.end());
}

void Spelling<Problem>::Write(JsonText& out, const Problem& problem) {
  // One output channel has one scale either way, so the seed's choice has to be spelled out.
  Case spelled = problem.spelled;
  if (ResolveZeroPoints(spelled).per_channel) spelled.quantization.per_channel = true;
  const TraitSet traits = TraitsOf(spelled);
  // These only chose the tensors, so they are no features, and a worker's reader may not know them.
  spelled.data.reach_bounds = spelled.data.one_sign = spelled.data.dense = false;
  spelled.tensors.operands.clear();
  const bool from_model = std::exchange(spelled.tensors.from_model, false);
  if (!spelled.tensors.inputs.empty()) spelled.data.special.clear();
  out.text += R"({"case":)" + FormatCase(spelled);
  WriteMember(out, "traits", TraitNames(traits));
  if (from_model) WriteMember(out, "from_model", true);
  WriteMember(out, "graphs", problem.graphs);
  WriteMembers(out, problem);
  out.text += R"(,"output":{)";
  WriteMember(out, "dtype", spelled.OutputType());
  WriteQuantization(out, problem.output_quantization);
  out.text += "}}";
}

void Spelling<Problem>::Read(const Field& field, Problem& problem, const Reading& reading) {
  problem.spelled = CaseFromJson(field["case"].json());
  problem.graphs = Resolve(problem.spelled);
  ReadMembers(field, problem, reading);
  problem.output_quantization = ReadQuantization(field["output"], reading);
}

void Spelling<ExpectedTensor>::Write(JsonText& out, const ExpectedTensor& tensor) {
  out.text += '{';
  WriteMember(out, "dtype", tensor.type);
  WriteMember(out, "shape", tensor.shape);
  for (const auto& [name, own] :
       {std::pair{"values", &tensor.values}, {"low", &tensor.low}, {"high", &tensor.high}})
    WriteMember(out, name,
                out.Attach(std::as_bytes(std::span(own->empty() ? tensor.values : *own))));
  if (!tensor.observed.empty())
    WriteMember(out, "observed", out.Attach(std::as_bytes(std::span(tensor.observed))));
  out.text += '}';
}

void Spelling<ExpectedTensor>::Read(const Field& field, ExpectedTensor& tensor,
                                    const Reading& reading) {
  ReadJson(field["dtype"], tensor.type);
  ReadJson(field["shape"], tensor.shape);
  for (const auto& [name, own] : {std::pair{"values", &tensor.values},
                                  {"low", &tensor.low},
                                  {"high", &tensor.high},
                                  {"observed", &tensor.observed}}) {
    if (own == &tensor.observed && !field.Find(name)) continue;
    const std::string_view bytes =
        BytesAt(field[name], Times(Elements(tensor.shape), sizeof(double)), reading);
    own->resize(bytes.size() / sizeof(double));
    std::ranges::copy(bytes, reinterpret_cast<char*>(own->data()));
  }
  if (tensor.low != tensor.values || tensor.high != tensor.values) return;
  tensor.low.clear();
  tensor.high.clear();
}

void Spelling<ExportedFile>::Write(JsonText& out, const ExportedFile& file) {
  out.text += '{';
  WriteMember(out, "name", file.name);
  WriteMember(out, "offset", out.Attach(std::as_bytes(std::span(file.content))));
  WriteMember(out, "size", file.content.size());
  out.text += '}';
}

void Spelling<ExportedFile>::Read(const Field& field, ExportedFile& file, const Reading& reading) {
  file.name = field["name"].Text();
  if (!IsPlainName(file.name)) field["name"].Reject("a plain file name");
  file.content = BytesAt(field["offset"], field["size"].Integer(), reading);
}

void Spelling<Grid>::Write(JsonText& out, const Grid& grid) {
  out.text += '{';
  WriteMembers(out, grid);
  WriteQuantization(out, grid.quantization);
  out.text += '}';
}

void Spelling<Grid>::Read(const Field& field, Grid& grid, const Reading& reading) {
  ReadMembers(field, grid, reading);
  grid.quantization = ReadQuantization(field, reading);
  if (grid.quantization.scales.empty() || grid.min >= grid.max)
    field.Reject("scales, and a min below its max");
}

void Spelling<Path>::Read(const Field& field, Path& path, const Reading& reading) {
  ReadMembers(field, path, reading);
  if (!field.Find("family")) path.family = path.name;
}

void Spelling<Numerics>::Read(const Field& field, Numerics& numerics, const Reading& reading) {
  ReadMembers(field, numerics, reading);
  if (numerics.accumulator && IsQuantized(*numerics.accumulator))
    field["accumulator"].Reject("a float type");
  RequireWithin(field, "requantization_bits", 8, 64);
  if (numerics.operand_bits != 0) RequireWithin(field, "operand_bits", 8, 24);
  RequireWithin(field, "dynamic_levels", 15, 65535);
}

Field HeaderOf(const FrameView& frame) {
  constexpr size_t kLongestKept = 1024;
  thread_local std::array<std::pair<std::string, Json>, 256> recent;
  thread_local Json latest;
  if (frame.header.empty() || frame.header.size() > kLongestKept)
    return Field(latest = ParseJson(frame.header));
  auto& [text, json] = recent[std::hash<std::string_view>{}(frame.header) % recent.size()];
  if (text != frame.header) {
    json = ParseJson(frame.header);
    text = frame.header;
  }
  return Field(json);
}

void RequireWithin(const Field& object, std::string_view key, int min, int max) {
  const auto field = object.Find(key);
  if (field && (field->Integer() < min || field->Integer() > max))
    field->Reject(fmt::format("an integer from {} to {}", min, max));
}

}  // namespace convfuzz

#include "harness/case/safetensors.h"

#include <algorithm>

#include "harness/case/case_file.h"
#include "harness/case/given.h"
#include "harness/case/validate.h"
#include "harness/format/json_codec.h"
#include "harness/format/packed.h"

namespace convfuzz {
namespace {

std::string_view StoredType(DType type) {
  constexpr auto kTypes = NameList("F32", "F16", "BF16", "I8", "U8", "I16", "F32", "I32");
  static_assert(kTypes.size() == NamesOf(DType{}).size());
  return kTypes[static_cast<size_t>(type)];
}

std::vector<double> ReadStored(const Field& entry, const Given& given, std::string_view data) {
  if (entry["dtype"].Text() != StoredType(given.type))
    entry["dtype"].Reject(StoredType(given.type));
  if (Parsed<Dims>(entry["shape"]) != given.shape)
    entry["shape"].Reject(fmt::to_string(given.shape));
  Tensor tensor{given.type, given.shape};
  const auto ends = Parsed<std::vector<size_t>>(entry["data_offsets"]);
  if (ends.size() != 2 || ends[0] > ends[1] ||
      std::cmp_not_equal(ends[1] - ends[0], tensor.ByteCount()))
    entry["data_offsets"].Reject(fmt::format("two offsets {} apart", tensor.ByteCount()));
  if (ends[1] > data.size()) throw InputError("the file is cut short, inside " + given.Name());
  const auto bytes = std::as_bytes(std::span(data.substr(ends[0], ends[1] - ends[0])));
  tensor.bytes.assign(bytes.begin(), bytes.end());
  return tensor.Values();
}

}  // namespace

Case ParseSafetensors(std::string_view bytes) {
  uint64_t size = UINT64_MAX;
  if (bytes.size() >= sizeof size) Unpack(size, bytes);
  if (size > std::min(bytes.size(), kMaxCaseBytes))
    throw InputError("it is no safetensors file, or is cut short");
  const Json json = ParseJson(bytes.substr(0, size));
  const Field header(json);
  const auto metadata = header.Find("__metadata__");
  const auto text = metadata ? metadata->Find("convfuzz_case") : std::nullopt;
  if (!text)
    throw InputError("its metadata has no convfuzz_case; `convfuzz check` cuts cases from a model");
  Case c = ParseCase(text->Text());
  const std::vector<Given> all = AllGiven(c);
  for (const auto& [name, entry] : json.items()) {
    if (name == "__metadata__") continue;
    const auto given = std::ranges::find(all, name, &Given::Name);
    if (given == all.end()) throw InputError(fmt::format("its case has no tensor {}", Dump(name)));
    given->Set(c, ReadStored(Field(entry, name), *given, bytes.substr(size)));
  }
  c.tensors.from_model = !c.tensors.empty();
  if (const auto flaw = FindFlaw(c)) throw InputError(*flaw);
  return c;
}

std::string FormatSafetensors(const Case& c) {
  Case bare = c;
  bare.tensors = {};
  Json header = {{"__metadata__", {{"convfuzz_case", FormatCase(bare)}}}};
  std::string data;
  for (const Given& given : AllGiven(c)) {
    if (given.In(c.tensors).empty()) continue;
    const std::vector<std::byte> bytes = Tensor::From(given.type, {}, given.In(c.tensors)).bytes;
    header[given.Name()] = {{"dtype", StoredType(given.type)},
                            {"shape", given.shape},
                            {"data_offsets", {data.size(), data.size() + bytes.size()}}};
    data.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  std::string text = Dump(header);
  text.append(-text.size() % 8, ' ');
  std::string file;
  Pack(text, file);
  return file + data;
}

}  // namespace convfuzz

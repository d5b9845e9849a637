#include "harness/case/case_file.h"

#include <algorithm>
#include <cctype>

#include "harness/case/safetensors.h"
#include "harness/case/validate.h"
#include "harness/format/json_codec.h"
#include "harness/system/files.h"

namespace convfuzz {

template <>
struct Spelling<PadPair> {
  static void Write(JsonText& out, const PadPair& pair) { WriteList(out, pair); }
  static void Read(const Field& field, PadPair& pair, const Reading&) {
    const auto ends = Parsed<Dims>(field);
    if (ends.size() != 2) field.Reject("a pair [begin, end]");
    pair = {ends[0], ends[1]};
  }
};

template <>
struct Spelling<PerAxis> {
  static void Write(JsonText& out, const PerAxis& argument) {
    argument.is_list ? WriteJson(out, argument.values) : WriteJson(out, argument.values[0]);
  }
  static void Read(const Field& field, PerAxis& argument, const Reading&) {
    argument = field.json().is_array() ? PerAxis::List(Parsed<Dims>(field))
                                       : PerAxis::Scalar(Parsed<int64_t>(field));
  }
};

template <>
struct Spelling<Padding> {
  static void Write(JsonText& out, const Padding& padding) {
    if (padding.kind == PaddingKind::kSymmetric) return WriteJson(out, padding.symmetric);
    if (padding.kind == PaddingKind::kPairs) return WriteJson(out, padding.pairs);
    WriteJson(out, padding.kind);
  }
  static void Read(const Field& field, Padding& padding, const Reading&) {
    const Json& json = field.json();
    if (json.is_string()) {
      const auto kind = FromName<PaddingKind>(field.Text());
      if (!kind || *kind < PaddingKind::kValid)
        field.Reject(R"(amounts, "valid", "same", "same_upper" or "same_lower")");
      padding = {*kind};
    } else if (json.is_array() && !json.empty() && json[0].is_array()) {
      padding = Padding::Pairs(Parsed<std::vector<PadPair>>(field));
    } else {
      padding = Padding::Symmetric(Parsed<PerAxis>(field));
    }
  }
};

template <>
struct Spelling<OneOrPerInput> {
  static void Write(JsonText& out, const std::vector<PerAxis>& amounts) {
    if (amounts.size() == 1) return WriteJson(out, amounts[0]);
    out.text += '{';
    WriteMember(out, "per_input", amounts);
    out.text += '}';
  }
  static void Read(const Field& field, std::vector<PerAxis>& amounts, const Reading&) {
    if (!field.json().is_object()) return ReadJson(field, amounts[0]);
    field.AllowOnly({"per_input"});
    ReadJson(field["per_input"], amounts);
  }
};

template <>
struct Spelling<OneOrList> {
  static void Write(JsonText& out, const std::vector<float>& values) {
    values.size() == 1 ? WriteJson(out, values[0]) : WriteJson(out, values);
  }
  static void Read(const Field& field, std::vector<float>& values, const Reading&) {
    field.json().is_array() ? ReadJson(field, values) : ReadJson(field, values.emplace_back());
  }
};

template <>
struct Spelling<WithSpecials> {
  static void Write(JsonText& out, double value) {
    if (std::isfinite(value)) return out.Number(value);
    WriteJson(out, std::isnan(value) ? Special::kNan
                   : value > 0       ? Special::kInfinity
                                     : Special::kMinusInfinity);
  }
  static void Read(const Field& field, double& value, const Reading&) {
    value = field.json().is_string() ? ValueOf(field.Named<Special>()) : field.Number();
  }

  template <typename T>
  static void Write(JsonText& out, const std::vector<T>& items) {
    WriteList<WithSpecials>(out, items);
  }
  template <typename T>
  static void Read(const Field& field, std::vector<T>& items, const Reading& reading) {
    items = field.List([&](const Field& element) {
      T item{};
      Read(element, item, reading);
      return item;
    });
  }
};

template <>
struct Spelling<Layout> {
  static void Write(JsonText& out, const Layout& layout) {
    layout == Layout{layout.order} ? WriteJson(out, layout.order)
                                   : AsObject<Layout>::Write(out, layout);
  }
  static void Read(const Field& field, Layout& layout, const Reading& reading) {
    field.json().is_object() ? ReadMembers(field, layout, reading) : ReadJson(field, layout.order);
  }
};

template <>
struct Spelling<DataSpec> : AsObject<DataSpec> {
  static void Read(const Field& field, DataSpec& data, const Reading& reading) {
    field.json().is_object() ? ReadMembers(field, data, reading) : ReadJson(field, data.mode);
  }
};

template <>
struct Spelling<ExplicitTensors> : AsObject<ExplicitTensors> {
  static void Write(JsonText& out, const ExplicitTensors& tensors) {
    constexpr int64_t kMostOfAModel = 4096;
    const bool fits = !tensors.from_model || tensors.Count() <= kMostOfAModel;
    fits ? AsObject::Write(out, tensors) : AsObject::Write(out, {.from_model = true});
  }
};

// Its amounts are read by ReadPadAmounts, once the rank is known.
template <>
struct Spelling<node::Pad> {
  static void Write(JsonText& out, const node::Pad& pad) {
    out.text += R"({"op":"pad")";
    WriteMembers(out, pad);
    WriteMember(out, "padding", pad.padding);
    out.text += '}';
  }
  static void Read(const Field& field, node::Pad& pad, const Reading& reading) {
    const bool bare = !field.json().is_object();
    const Field op = bare ? field : field["op"];
    if (op.json() != "pad") op.Reject(R"("pad")");
    if (!bare) ReadMembers(field, pad, reading, "op");
  }
};

template <>
struct Spelling<Step> {
  static void Write(JsonText& out, const Step& step) {
    step.Visit([&]<typename Kind>(const Kind& node) {
      if (std::tuple_size_v<decltype(Kind::Schema())> == 0) return out.Quote(Kind::kKind.name);
      out.text += '{';
      WriteMember(out, "op", Kind::kKind.name);
      WriteMembers(out, node);
      out.text += '}';
    });
  }
  static void Read(const Field& field, Step& step, const Reading& reading) {
    const bool bare = !field.json().is_object();
    const Field op = bare ? field : field["op"];
    std::vector<std::string_view> names;
    for (const Step& each : Step::All()) names.push_back(each.kind().name);
    const auto name = std::ranges::find(names, op.json().is_string() ? op.Text() : "");
    if (name == names.end()) op.Reject(fmt::format("one of {}", fmt::join(names, ", ")));
    step = Step::All()[name - names.begin()];
    if (!bare) step.Visit([&](auto& node) { ReadMembers(field, node, reading, "op"); });
  }
};

namespace {

std::string LowerCaseName(const std::filesystem::path& path) {
  std::string name = path.filename();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

std::vector<PadPair> ReadPadAmounts(const Field& field, size_t rank) {
  std::vector<PadPair> pairs(rank, {1, 1});
  const auto amounts = field.json().is_object() ? field.Find("padding") : std::nullopt;
  if (!amounts) return pairs;
  const auto padding = Parsed<Padding>(*amounts);
  if (padding.kind == PaddingKind::kPairs) return padding.pairs;
  const size_t count = padding.symmetric.values.size();
  if (padding.kind != PaddingKind::kSymmetric || (count != 1 && count != rank))
    amounts->Reject("one amount, or an amount or a pair per spatial axis");
  for (size_t i = 0; i < rank; ++i) pairs[i].fill(padding.symmetric[i]);
  return pairs;
}

}  // namespace

Case CaseFromJson(const Json& json) {
  const Field file(json);
  if (const auto version = file.Find("convfuzz_case");
      version && version->Integer() != kCaseFormat) {
    version->Reject(fmt::format("{}; a later format needs a later convfuzz", kCaseFormat));
  }
  if (const auto inputs = file.Find("inputs")) {
    inputs->List([](const Field& shape) {
      if (!shape.json().is_array()) shape.Reject("a shape, as in \"inputs\": [[1, 3, 8, 8]]");
      return 0;
    });
  }
  Case c;
  ReadMembers(file, c, {}, "convfuzz_case");
  // The validator has yet to see the inputs, and rejects any whose rank is out of this range.
  const size_t rank = c.inputs.empty() ? 1 : std::clamp<size_t>(c.inputs[0].size(), 3, 5) - 2;
  for (size_t i = 0; i < c.before.size(); ++i)
    c.before[i].padding = ReadPadAmounts(Field(json["before"][i], "before"), rank);
  if (const auto flaw = FindFlaw(c)) throw InputError(*flaw);
  return c;
}

Case ParseCase(std::string_view text) { return CaseFromJson(ParseJson(text)); }

Case LoadCase(const std::filesystem::path& path) {
  if (LowerCaseName(path).ends_with(kSafetensors))
    return ParseFile(path, size_t{2} << 30, ParseSafetensors);
  return ParseFile(path, kMaxCaseBytes, [](std::string_view text) {
    Case c = ParseCase(text);
    if (LacksItsTensors(c))
      throw InputError("its model's tensors are left out; name its .safetensors file instead");
    return c;
  });
}

std::pair<std::string, std::string> CaseFile(const Case& c) {
  if (c.tensors.from_model && !LacksItsTensors(c))
    return {std::string(kSafetensors), FormatSafetensors(c)};
  return {".json", FormatCase(c) + '\n'};
}

std::string FormatCase(const Case& c) {
  JsonText out{"{"};
  WriteMember(out, "convfuzz_case", kCaseFormat);
  WriteMembers(out, c);
  return std::move(out.text) + '}';
}

Json ValuesToJson(const std::vector<double>& values) {
  JsonText out;
  Spelling<WithSpecials>::Write(out, values);
  return ParseJson(out.text);
}

Json CaseToJson(const Case& c) { return ParseJson(FormatCase(c)); }

void SaveCase(const std::filesystem::path& path, const Case& c) {
  WriteFile(path, FormatCase(c) + '\n');
}

// libFuzzer names a file by its SHA-1, after a word such as "crash-" if it is a failure.
bool IsCaseFileName(const std::filesystem::path& path) {
  const std::string name = LowerCaseName(path);
  const std::string last_word = name.substr(name.rfind('-') + 1);
  return name.ends_with(".json") || name.ends_with(kSafetensors) ||
         (last_word.size() == 40 &&
          last_word.find_first_not_of("0123456789abcdef") == std::string::npos);
}

}  // namespace convfuzz

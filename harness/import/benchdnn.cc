#include "harness/import/benchdnn.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "harness/case/error.h"
#include "harness/case/validate.h"
#include "harness/import/benchdnn_descriptor.h"

namespace convfuzz {
namespace {

constexpr size_t kMostLayers = 100'000;

struct Word {
  std::string text;
  size_t line;
};

// Splits at white space outside quotes, drops comments, and joins words across a backslash.
std::vector<Word> Words(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<Word> words;
  bool continued = false;
  for (size_t at = 0, line = 1; at < text.size();) {
    if (kSpace.contains(text[at])) {
      line += text[at] == '\n' || (text[at] == '\r' && !text.substr(at).starts_with("\r\n"));
      ++at;
    } else if (text[at] == '#') {
      at = text.find_first_of("\r\n", at);
    } else {
      if (!continued) words.push_back({"", line});
      std::string& word = words.back().text;
      for (bool quoted = false; at < text.size(); word += text[at++]) {
        if ((quoted ? std::string_view("\r\n") : kSpace).contains(text[at])) break;
        quoted ^= text[at] == '"';
      }
      continued = word.ends_with('\\');
      if (continued) word.pop_back();
      if (word.empty() && words.size() > 1) words.pop_back();
    }
  }
  return words;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

// `types` is one for all tensors, or "source:weights:destination".
LayerCase WithTypes(Case c, std::string_view types) {
  static const std::map<std::string_view, DType> kTypes = {
      {"f32", DType::kF32},  {"f16", DType::kF16},   {"bf16", DType::kBf16},
      {"s8", DType::kQint8}, {"u8", DType::kQuint8}, {"s32", DType::kInt32}};
  std::vector<std::string_view> names = Split(types, ':');
  if (names.size() == 1) names = {types, types, types};
  if (names.size() != 3 || !std::ranges::all_of(names, [](auto n) { return kTypes.contains(n); })) {
    return std::unexpected(fmt::format("a case cannot have the types {}", Excerpt(types)));
  }
  c.dtype = kTypes.at(names[0]);
  if (kTypes.at(names[1]) != c.WeightType()) c.weight_dtype = kTypes.at(names[1]);
  if (kTypes.at(names[2]) != c.OutputType()) c.output_dtype = kTypes.at(names[2]);
  return c;
}

class ListReader {
 public:
  explicit ListReader(const ImportOptions& options)
      : options_(options), op_(options.op.value_or(Op::kConv)) {}

  void Read(const Word& word) {
    if (word.text.starts_with('-')) {
      ReadOption(word);
    } else if (!word.text.empty()) {
      ReadDescriptor(word);
    }
  }

  Imported Finish() && {
    if (!ignored_.empty()) {
      imported_.notes.push_back(fmt::format("ignored the options {}", fmt::join(ignored_, ", ")));
    }
    return std::move(imported_);
  }

 private:
  // What `--reset` restores.
  struct Settings {
    std::vector<int64_t> batches = {0};  // 0 keeps the descriptor's.
    std::string types = "f32";
    bool bias = true;  // The default direction is FWD_B.
  };

  static std::string Place(const Word& word) { return fmt::format("line {}", word.line); }

  void ReadOption(const Word& word) {
    const size_t equals = std::min(word.text.find('='), word.text.size());
    const std::string key = word.text.substr(0, equals);
    const std::string value = word.text.substr(std::min(equals + 1, word.text.size()));
    if (key == "--conv" || key == "--deconv") {
      op_ = key == "--conv" ? Op::kConv : Op::kConvTranspose;
    } else if (key == "--reset") {
      settings_ = {};
    } else if (key == "--mb") {
      settings_.batches = Batches(value);
    } else if (key == "--dt") {
      settings_.types = value.empty() ? Settings{}.types : value;
    } else if (key == "--dir") {
      settings_.bias = value.empty() || value.contains("FWD_B") || value.contains("BWD_WB");
    } else if (key == "--batch") {
      const std::string reason =
          fmt::format("it includes {}; import that file itself", Excerpt(value));
      imported_.layers.push_back({"", Place(word), std::unexpected(reason)});
    } else if (key.starts_with("--") && key == word.text) {
      throw InputError("only the drivers --conv and --deconv describe convolutions");
    } else {
      ignored_.insert(Excerpt(key));
    }
  }

  static std::vector<int64_t> Batches(std::string_view list) {
    if (list.empty()) return Settings{}.batches;
    std::vector<int64_t> batches;
    for (const std::string_view number : Split(list, ',')) {
      int64_t& batch = batches.emplace_back();
      const char* const end = std::to_address(number.end());
      const auto read = std::from_chars(std::to_address(number.begin()), end, batch);
      if (read.ec != std::errc{} || read.ptr != end || batch < 0 || batch > kMaxDimension) {
        throw InputError(fmt::format("--mb needs numbers from 0 to {}", kMaxDimension));
      }
    }
    return batches;
  }

  void ReadDescriptor(const Word& word) {
    const Layer shape = ParseDescriptor(word.text, op_);
    for (const std::string_view types : Split(settings_.types, ',')) {
      for (const int64_t batch : settings_.batches) {
        if (imported_.layers.size() >= kMostLayers) {
          throw InputError(fmt::format("the list has more than {} problems", kMostLayers));
        }
        LayerCase conv = shape.conv ? WithTypes(*shape.conv, types) : shape.conv;
        if (conv) {
          conv->bias = settings_.bias;
          if (batch > 0) conv->inputs[0][0] = batch;
          conv = Finished(*std::move(conv), options_);
        }
        imported_.layers.push_back({Excerpt(shape.name), Place(word), std::move(conv)});
      }
    }
  }

  const ImportOptions& options_;
  Op op_;
  Settings settings_;
  std::set<std::string> ignored_;
  Imported imported_;
};

}  // namespace

Imported ImportBenchdnn(std::string_view text, const ImportOptions& options) {
  if (text.contains('\0')) {
    throw InputError("holds zero bytes: save a list as UTF-8, and name a model *.onnx");
  }
  ListReader reader(options);
  for (const Word& word : Words(text)) {
    try {
      reader.Read(word);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}: {}", word.line, Excerpt(word.text), error.what()));
    }
  }
  return std::move(reader).Finish();
}

}  // namespace convfuzz

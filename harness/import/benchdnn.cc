#include "harness/import/benchdnn.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/import/benchdnn_descriptor.h"
#include "harness/import/benchdnn_options.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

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
  static std::string Place(const Word& word) { return fmt::format("line {}", word.line); }

  void ReadOption(const Word& word) {
    const size_t equals = std::min(word.text.find('='), word.text.size());
    const std::string key = word.text.substr(0, equals);
    const std::string value = word.text.substr(std::min(equals + 1, word.text.size()));
    if (key == "--conv" || key == "--deconv") {
      op_ = key == "--conv" ? Op::kConv : Op::kConvTranspose;
    } else if (key == "--reset") {
      settings_ = {};
    } else if (key == "--batch") {
      const std::string reason =
          fmt::format("it includes {}; import that file itself", Excerpt(value));
      imported_.layers.push_back({"", Place(word), std::unexpected(reason)});
    } else if (key.starts_with("--") && key == word.text) {
      throw InputError("only the drivers --conv and --deconv describe convolutions");
    } else if (!key.starts_with("--") && !key.starts_with("-v")) {
      throw InputError("an option starts with two dashes");
    } else if (key.starts_with("-v") || BenchdnnOptions::LeavesTheProblemAlone(key.substr(2))) {
      ignored_.insert(Excerpt(key));
    } else {
      settings_.Set(key.substr(2), value);
    }
  }

  void ReadDescriptor(const Word& word) {
    const Layer shape = ParseDescriptor(word.text, op_);
    // No other key has a g, and the name starts at the first n.
    const bool names_groups = word.text.find('g') < word.text.find('n');
    const size_t room = kMostLayers - std::min(kMostLayers, imported_.layers.size());
    for (auto& [problem, batch] : settings_.Setups(room)) {
      problem.weights_have_groups = names_groups;
      LayerCase conv = shape.conv;
      if (conv && batch > 0) conv->inputs[0][0] = batch;
      conv = CaseOf(problem, std::move(conv), options_, imported_);
      imported_.layers.push_back({Excerpt(shape.name), Place(word), std::move(conv)});
    }
  }

  const ImportOptions& options_;
  Op op_;
  BenchdnnOptions settings_;
  std::set<std::string> ignored_;
  Imported imported_;
};

}  // namespace

Imported ImportBenchdnn(std::string_view text, const ImportOptions& options) {
  if (text.contains('\0')) {
    throw InputError("holds zero bytes: save a list or a log as UTF-8, and name a model *.onnx");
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

// `convfuzz import`
#include "harness/import/import.h"

#include <fmt/format.h>

#include <charconv>

#include "fuzzers/convfuzz/commands.h"
#include "harness/import/case_folder.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

std::pair<std::string, int64_t> ParseDimension(const std::string& text) {
  const size_t equals = text.rfind('=');
  const char* const end = text.data() + text.size();
  int64_t size = -1;
  if (equals == std::string::npos ||
      std::from_chars(text.data() + equals + 1, end, size).ptr != end || size < 0) {
    throw InputError(fmt::format("--dim is \"{}\"; write NAME=N", text));
  }
  return {text.substr(0, equals), size};
}

}  // namespace

int RunImport(const ImportFlags& flags) {
  ImportOptions options{flags.batch, FromName<Op>(flags.op), {}, flags.bare};
  for (const std::string& text : flags.dims) options.dims.insert(ParseDimension(text));
  const Imported imported = ImportFile(flags.file, options);
  for (const std::string& note : imported.notes) fmt::print("Note: {}\n", note);
  size_t skipped = 0;
  for (const Layer& layer : imported.layers) {
    if (layer.conv) continue;
    fmt::print("Skipped {}: {}\n", layer.place, layer.conv.error());
    ++skipped;
  }
  if (skipped == imported.layers.size())
    throw InputError(flags.file + ": no convolution could be imported");
  const size_t written = WriteCases(imported.layers, flags.file, flags.out).size();
  fmt::print("Imported {} of {} convolutions, as {} distinct cases in {}.\n",
             imported.layers.size() - skipped, imported.layers.size(), written, flags.out);
  return skipped == 0 ? kExitClean : kExitHarness;
}

}  // namespace convfuzz

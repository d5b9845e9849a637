#include "harness/import/import.h"

#include <fmt/format.h>

#include <limits>

#include "harness/import/benchdnn.h"
#include "harness/import/onednn_log.h"
#include "harness/import/onnx.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxModelBytes = std::numeric_limits<int>::max();  // Protobuf's own limit.
constexpr size_t kMaxLogBytes = size_t{1} << 30;
constexpr size_t kMaxListBytes = size_t{16} << 20;

Imported ImportModel(const std::filesystem::path& path, std::string_view bytes,
                     const ImportOptions& options) {
  if (options.op) throw InputError("--op is for benchdnn lists; a model names its own operators");
  if (options.bare) throw InputError("--bare is for benchdnn lists and oneDNN logs");
  return ImportOnnx(bytes, std::filesystem::absolute(path).parent_path(), options);
}

Imported ImportLog(std::string_view text, const ImportOptions& options) {
  if (options.op) throw InputError("--op is for benchdnn lists; a log names its own primitives");
  return ImportOnednnLog(text, options);
}

// oneDNN's lists of shapes do not name their driver; their folder or their own name does.
Imported ImportList(const std::filesystem::path& path, std::string_view text,
                    ImportOptions options) {
  if (text.size() > kMaxListBytes) {
    throw InputError(fmt::format(
        "has no line of a oneDNN log, and is over a list's limit of {} bytes", kMaxListBytes));
  }
  const bool named_deconv =
      !options.op && (path.filename().string().contains("deconv") ||
                      std::filesystem::absolute(path).parent_path().filename() == "deconv");
  if (named_deconv) options.op = Op::kConvTranspose;
  Imported imported = ImportBenchdnn(text, options);
  if (named_deconv) {
    imported.notes.emplace_back(
        "took the list as transposed, since its path says deconv; --op conv overrides that");
  }
  return imported;
}

}  // namespace

Imported ImportFile(const std::filesystem::path& path, ImportOptions options) {
  const bool is_model = path.extension() == ".onnx" || path.extension() == ".ONNX";
  return ParseFile(path, is_model ? kMaxModelBytes : kMaxLogBytes, [&](std::string_view content) {
    if (is_model) return ImportModel(path, content, options);
    if (!options.dims.empty()) throw InputError("--dim is for models, whose names end in .onnx");
    if (IsOnednnLog(content)) return ImportLog(content, options);
    return ImportList(path, content, std::move(options));
  });
}

}  // namespace convfuzz

// What every importer takes and gives: the user's choices, and the convolutions that a file holds.
#pragma once

#include <expected>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

inline constexpr size_t kMostLayers = 100'000;  // Of a list or a log.

struct ImportOptions {
  std::optional<int64_t> batch;         // Replaces every layer's.
  std::optional<Op> op;                 // Of a benchdnn list, until it names a driver.
  std::map<std::string, int64_t> dims;  // Sizes for an ONNX model's dynamic dimensions.
  bool bare = false;                    // Drops oneDNN's direction, layouts and attributes.
};

// A well-formed case, or why no case can describe the layer.
using LayerCase = std::expected<Case, std::string>;

// Thrown inside an importer for a layer that is legal in its format, but that no case describes.
struct Skip {
  std::string reason;
};

struct Layer {
  std::string name;   // As the file has it; may be empty.
  std::string place;  // As in "line 3" or "node conv1".
  LayerCase conv;
};

struct Imported {
  std::vector<Layer> layers;
  std::vector<std::string> notes;  // What was assumed or ignored.

  // Adds a note, unless it is there already.
  void Note(std::string note);
};

// Equal arguments get one spelling, so that equal convolutions are equal cases.
PerAxis Spelled(const Dims& values);
Padding Spelled(const std::vector<PadPair>& pairs);

// Applies the batch option, then the validator.
LayerCase Finished(Case c, const ImportOptions& options);

// A file's text, cut short and with only printable ASCII, for messages and notes.
std::string Excerpt(std::string_view text);

}  // namespace convfuzz

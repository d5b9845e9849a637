// An ONNX model as plain values, with its shapes inferred. Protobuf stops here.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/import/layer.h"

namespace convfuzz {

// What a dynamic dimension becomes unless the options size it. On the first axis it becomes 1.
inline constexpr int64_t kDefaultDynamicSize = 224;

struct OnnxValue {
  std::string type;           // ONNX's name, as in "FLOAT"; empty if unknown.
  std::optional<Dims> shape;  // Only if every size is known.
  Dims codes;                 // Of a constant vector or scalar of integers up to 32 bits.
};

struct OnnxNode {
  std::string name;  // Its own, or else its output's.
  std::string op;    // With its domain, if that is not the default one.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Dims> integers;  // Attributes.
  std::map<std::string, std::string> strings;
  std::vector<std::string> others;  // The names of attributes of any other type.
  bool is_nested = false;           // In a function, or in the body of a node such as If.
};

struct OnnxModel {
  std::vector<OnnxNode> nodes;
  std::map<std::string, OnnxValue> values;
  std::set<std::string> inputs;               // Those of the graph that have no initializer.
  std::map<std::string, std::string> unread;  // Why a small external tensor has no data.
  std::vector<std::string> notes;
};

// External data is looked for in `folder`, and need not exist. Throws InputError.
OnnxModel ReadOnnxModel(std::string_view bytes, const std::filesystem::path& folder,
                        const ImportOptions& options);

}  // namespace convfuzz

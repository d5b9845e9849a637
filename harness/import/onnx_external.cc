#include "harness/import/onnx_external.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "harness/import/layer.h"

namespace convfuzz {
namespace {

constexpr int64_t kMostExternalElements = int64_t{1} << 16;  // Of one tensor.
constexpr int64_t kMostExternalBytes = int64_t{64} << 20;    // Of all together.

// 0 for a type that is neither a zero point's nor a shape operand's.
int64_t ElementBytes(int type) {
  using Tensor = onnx::TensorProto;
  static const std::map<int, int64_t> kBytes = {{Tensor::INT8, 1},  {Tensor::UINT8, 1},
                                                {Tensor::INT16, 2}, {Tensor::INT32, 4},
                                                {Tensor::INT64, 8}, {Tensor::FLOAT, 4}};
  return kBytes.contains(type) ? kBytes.at(type) : 0;
}

std::filesystem::path FileInside(const std::filesystem::path& folder, const std::string& location) {
  namespace fs = std::filesystem;
  const auto refuse = [&](std::string_view why) {
    return Skip{fmt::format("{}: {}", Excerpt(location), why)};
  };
  const auto leaves = [](const fs::path& path) {
    return path.is_absolute() || std::ranges::count(path, fs::path("..")) > 0;
  };
  if (folder.empty() || leaves(location)) throw refuse("outside the model's folder");
  std::error_code error;
  const fs::path file = fs::canonical(folder / location, error);
  if (error) throw refuse(error.message());
  if (leaves(file.lexically_relative(fs::canonical(folder)))) {
    throw refuse("a link to outside the model's folder");
  }
  if (!fs::is_regular_file(file, error)) throw refuse("not a plain file");
  return file;
}

void LoadExternal(onnx::TensorProto& tensor, const std::filesystem::path& folder,
                  int64_t& bytes_left) {
  const int64_t elements = tensor.dims_size() == 0 ? 1 : tensor.dims(0);
  const int64_t bytes =
      std::clamp<int64_t>(elements, 0, kMostExternalElements) * ElementBytes(tensor.data_type());
  if (elements > kMostExternalElements || bytes > bytes_left) {
    throw Skip{"it is past the limits on external data"};
  }
  std::map<std::string, std::string> keys = {{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const auto& entry : tensor.external_data()) keys[entry.key()] = entry.value();
  const auto number = [&](const std::string& key) {
    const std::string& text = keys.at(key);
    int64_t value = -1;
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data(), end, value).ptr == end && value >= 0) return value;
    throw Skip{fmt::format("its external {} is \"{}\"", key, Excerpt(text))};
  };
  if (number("length") != bytes) throw Skip{fmt::format("its external length is not {}", bytes)};
  std::ifstream file(FileInside(folder, keys["location"]), std::ios::binary);
  std::string data(bytes, '\0');
  if (!file.seekg(number("offset")).read(data.data(), bytes)) {
    throw Skip{Excerpt(keys["location"]) + ": unreadable or too short"};
  }
  bytes_left -= bytes;
  tensor.set_raw_data(std::move(data));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

}  // namespace

std::map<std::string, std::string> LoadSmallExternalTensors(onnx::GraphProto& graph,
                                                            const std::filesystem::path& folder) {
  std::map<std::string, std::string> unread;
  int64_t bytes_left = kMostExternalBytes;
  const auto load = [&](const std::string& name, onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL || tensor.dims_size() > 1 ||
        ElementBytes(tensor.data_type()) == 0) {
      return;
    }
    try {
      LoadExternal(tensor, folder, bytes_left);
    } catch (const Skip& skip) {
      unread[name] = skip.reason;
    }
  };
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) load(tensor.name(), tensor);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t() && node.output_size() > 0) load(node.output(0), *attribute.mutable_t());
    }
  }
  return unread;
}

}  // namespace convfuzz

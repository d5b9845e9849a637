#include "harness/format/toml.h"

#include "harness/system/error.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxDotsInKey = 64;

// The TOML parser recurses once for each part of a dotted key, with no limit of its own.
void RejectDeepKeys(std::string_view text) {
  size_t line = 1;
  size_t dots = 0;
  for (const char c : text) {
    line += c == '\n' ? 1 : 0;
    dots = c == '\n' || c == ',' || c == '=' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > kMaxDotsInKey) {
      throw InputError(
          fmt::format("line {}: more than {} dots in a row of keys", line, kMaxDotsInKey));
    }
  }
}

}  // namespace

toml::table ParseToml(std::string_view text) {
  if (text.contains('\0')) throw InputError("holds NUL bytes, as UTF-16 does; save it as UTF-8");
  RejectDeepKeys(text);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError(
        fmt::format("line {}: not valid TOML: {}", error.source().begin.line, error.description()));
  }
}

Json TomlToJson(const toml::node& node, int depth) {
  if (depth > kMaxJsonDepth) throw InputError(fmt::format("nested over {} deep", kMaxJsonDepth));
  return node.visit([&]<typename Node>(const Node& typed) -> Json {
    if constexpr (toml::is_table<Node>) {
      std::vector<std::pair<const std::string, Json>> entries;
      for (const auto& [key, value] : typed)
        entries.emplace_back(key, TomlToJson(value, depth + 1));
      return Json::object_t(entries.begin(), entries.end());
    } else if constexpr (toml::is_array<Node>) {
      Json list = Json::array();
      for (const toml::node& item : typed) list.push_back(TomlToJson(item, depth + 1));
      return list;
    } else if constexpr (toml::is_string<Node> || toml::is_number<Node> || toml::is_boolean<Node>) {
      return typed.get();
    } else {
      throw InputError("has a date or a time; put it in quotes");
    }
  });
}

}  // namespace convfuzz

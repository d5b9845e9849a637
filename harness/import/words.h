// Takes apart the text of benchdnn's options and of oneDNN's log.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/import/layer.h"
#include "harness/system/error.h"

namespace convfuzz {

// Keeps empty parts, so there is always one.
inline std::vector<std::string_view> SplitAt(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

inline std::string_view PartOr(const std::vector<std::string_view>& parts, size_t index,
                               std::string_view usual) {
  return index < parts.size() && !parts[index].empty() ? parts[index] : usual;
}

inline std::string LowerCase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

// Throws InputError unless all of `text` is one number.
template <typename Number>
Number NumberIn(std::string_view text) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto read = std::from_chars(std::to_address(text.begin()), end, number);
  if (read.ec == std::errc{} && read.ptr == end) return number;
  throw InputError(fmt::format("\"{}\" stands where a number should", Excerpt(text)));
}

}  // namespace convfuzz

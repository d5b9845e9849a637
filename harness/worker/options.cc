#include "harness/worker/options.h"

#include <fmt/format.h>

#include <ranges>

#include "harness/system/error.h"

namespace convfuzz {

Options::Options(std::string_view text) {
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view entry(part.begin(), part.end());
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw InputError(fmt::format("the option \"{}\" is not of the form key=value", entry));
    }
    Set(entry.substr(0, equals), entry.substr(equals + 1));
  }
}

std::optional<std::string> Options::Find(std::string_view key) const {
  for (const auto& [name, value] : entries_) {
    if (name == key) return value;
  }
  return std::nullopt;
}

std::string Options::Get(std::string_view key, std::string_view fallback) const {
  return Find(key).value_or(std::string(fallback));
}

void Options::Set(std::string_view key, std::string_view value) {
  for (auto& entry : entries_) {
    if (entry.first != key) continue;
    entry.second = value;
    return;
  }
  entries_.emplace_back(key, value);
}

std::string Options::Text() const {
  std::string text;
  for (const auto& [name, value] : entries_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  }
  return text;
}

}  // namespace convfuzz

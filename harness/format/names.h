// The spelling of enumerators in files and messages. An enum takes part by declaring
// `constexpr auto NamesOf(Enum)`, which lists its names in the order of its values.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace convfuzz {

template <typename... Names>
constexpr auto NameList(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

template <typename Enum>
constexpr std::string_view Name(Enum value) {
  return NamesOf(Enum{})[static_cast<size_t>(value)];
}

template <typename Enum>
constexpr std::optional<Enum> FromName(std::string_view name) {
  constexpr auto kNames = NamesOf(Enum{});
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <typename Enum>
constexpr auto AllValues() {
  std::array<Enum, NamesOf(Enum{}).size()> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

}  // namespace convfuzz

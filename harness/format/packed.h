// Plain bytes for any value that json_codec.h could write, between two programs that were built
// from the same schemas. Writing and parsing a case as JSON takes longer than XNNPACK takes to run
// it.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "harness/format/names.h"
#include "harness/format/schema.h"
#include "harness/system/error.h"

namespace convfuzz {

// Has the same bytes on every little-endian machine.
template <typename T>
concept Raw =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::array<int64_t, 2>>;

template <typename T>
concept OneOf = requires(T value) { value.valueless_by_exception(); };

// The alternative at `index`, with its defaults.
template <OneOf T, size_t kFirst = 0>
T Alternative(size_t index) {
  if constexpr (kFirst + 1 < std::variant_size_v<T>) {
    if (index > kFirst) return Alternative<T, kFirst + 1>(index);
  }
  return T(std::in_place_index<kFirst>);
}

template <typename T>
void Pack(const T& value, std::string& bytes) {
  if constexpr (Raw<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (HasSchema<T>) {
    ForEachKey<T>([&](const auto& key) { Pack(value.*key.member, bytes); });
  } else if constexpr (OneOf<T>) {
    Pack(uint64_t{value.index()}, bytes);
    std::visit([&](const auto& alternative) { Pack(alternative, bytes); }, value);
  } else if constexpr (Optional<T>) {
    Pack(value.has_value(), bytes);
    if (value) Pack(*value, bytes);
  } else {
    Pack(uint64_t{value.size()}, bytes);
    if constexpr (Raw<typename T::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& item : value) Pack(item, bytes);
    }
  }
}

inline void TakeBytes(void* into, size_t size, std::string_view& bytes) {
  if (size > bytes.size()) throw InputError("packed bytes are cut short");
  if (size > 0) std::memcpy(into, bytes.data(), size);
  bytes.remove_prefix(size);
}

// Reads `value` off the front of `bytes`. Throws InputError if they are cut short.
template <typename T>
void Unpack(T& value, std::string_view& bytes) {
  if constexpr (Raw<T>) {
    TakeBytes(&value, sizeof value, bytes);
  } else if constexpr (HasSchema<T>) {
    ForEachKey<T>([&](const auto& key) { Unpack(value.*key.member, bytes); });
  } else if constexpr (Optional<T>) {
    bool present = false;
    Unpack(present, bytes);
    if (present) Unpack(value.emplace(), bytes);
  } else {
    uint64_t number = 0;
    Unpack(number, bytes);
    if constexpr (OneOf<T>) {
      value = Alternative<T>(number);
      std::visit([&](auto& alternative) { Unpack(alternative, bytes); }, value);
    } else {
      if (number > bytes.size()) throw InputError("packed bytes are cut short");
      value.resize(number);
      if constexpr (Raw<typename T::value_type>) {
        TakeBytes(value.data(), number * sizeof value[0], bytes);
      } else {
        for (auto& item : value) Unpack(item, bytes);
      }
    }
  }
}

// Spells out all that the bytes of a T depend on. Two programs can share them if this is equal.
template <typename T>
void DescribeLayout(std::string& text) {
  text += '(';
  if constexpr (requires { NamesOf(T{}); }) {
    for (const std::string_view name : NamesOf(T{})) (text += name) += ',';
  } else if constexpr (Raw<T>) {
    text += (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(sizeof(T));
  } else if constexpr (HasSchema<T>) {
    if constexpr (requires { T::kKind; }) text += T::kKind.name;
    ForEachKey<T>([&]<typename K>(const K& key) {
      text += key.name;
      DescribeLayout<typename K::Value>(text);
    });
  } else if constexpr (OneOf<T>) {
    for (size_t i = 0; i < std::variant_size_v<T>; ++i)
      std::visit([&]<typename A>(const A&) { DescribeLayout<A>(text); }, Alternative<T>(i));
  } else {
    text += Optional<T> ? '?' : '*';
    DescribeLayout<typename T::value_type>(text);
  }
  text += ')';
}

}  // namespace convfuzz

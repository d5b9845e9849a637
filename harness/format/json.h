// Strict reading of JSON that people write: every error names the key and the value.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/format/names.h"

namespace convfuzz {

using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 16;

// Throws InputError for bad syntax, a repeated key, or nesting past kMaxJsonDepth.
Json ParseJson(std::string_view text);

// Bytes that are not UTF-8, as a crashing library may print, become U+FFFD.
std::string Dump(const Json& json, int indent = -1);

// A value and the keys that lead to it. Each accessor throws InputError on the wrong kind of value.
class Field {
 public:
  explicit Field(const Json& json, std::string path = "") : json_(&json), path_(std::move(path)) {}

  const Json& json() const { return *json_; }
  // A null counts as absent.
  std::optional<Field> Find(std::string_view key) const;
  Field operator[](std::string_view key) const;
  // Sets `value` to what `read` makes of the key, and leaves it as it is if the key is absent.
  template <typename T, typename Read>
  void Take(std::string_view key, T& value, Read read) const {
    if (const auto field = Find(key)) value = std::invoke(read, *field);
  }
  void AllowOnly(std::span<const std::string_view> keys) const;
  void AllowOnly(std::initializer_list<std::string_view> keys) const { AllowOnly(std::span(keys)); }

  bool Bool() const;
  int64_t Integer() const;
  double Number() const;
  std::string Text() const;
  template <typename Enum>
  Enum Named() const {
    const auto value = json_->is_string() ? FromName<Enum>(Text()) : std::nullopt;
    if (!value) Reject(fmt::format("one of {}", fmt::join(NamesOf(Enum{}), ", ")));
    return *value;
  }
  // Reads each element of a list with `read`, as in `List(&Field::Integer)`.
  template <typename Read>
  auto List(Read read) const {
    if (!json_->is_array()) Reject("a list");
    std::vector<std::invoke_result_t<Read, const Field&>> items;
    items.reserve(json_->size());
    Field item = *this;
    for (const Json& element : *json_) {
      item.json_ = &element;
      items.push_back(std::invoke(read, item));
    }
    return items;
  }

  [[noreturn]] void Reject(std::string_view wanted) const;

 private:
  std::string PathTo(std::string_view key) const;

  const Json* json_;
  std::string path_;
};

}  // namespace convfuzz

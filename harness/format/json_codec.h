// JSON for any value that is made of numbers, texts, named enums, lists and structs with a Schema.
// It is written straight as text, which costs a fraction of building JSON values.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "harness/format/json.h"
#include "harness/format/schema.h"

namespace convfuzz {

// JSON, and the bytes that it may point into.
struct JsonText {
  std::string text;
  std::string payload;

  void Quote(std::string_view value);
  // A whole number has no fraction, as codes and most exact data are written by hand.
  void Number(double value);
  // Starts the next item of the open list or object.
  void Separate() {
    if (text.back() != '[' && text.back() != '{') text += ',';
  }
  // Adds to the payload, and returns the offset.
  size_t Attach(std::span<const std::byte> bytes);
};

struct Reading {
  // People mistype keys. A program may be newer than its reader, and know more of them.
  bool allows_unknown_keys = false;
  size_t longest_text = std::string::npos;  // The rest is cut off.
  std::string_view payload;
};

// Specialize it for a type that has a spelling of its own.
template <typename T>
struct Spelling;

template <typename T>
void WriteJson(JsonText& out, const T& value) {
  Spelling<T>::Write(out, value);
}

template <typename T>
std::string JsonOf(const T& value) {
  JsonText out;
  WriteJson(out, value);
  return std::move(out.text);
}

// Throws InputError. Of a struct, it leaves the members that the JSON does not name as they are.
template <typename T>
void ReadJson(const Field& field, T& value, const Reading& reading = {}) {
  Spelling<T>::Read(field, value, reading);
}

template <typename T>
T Parsed(const Field& field, const Reading& reading = {}) {
  T value{};
  ReadJson(field, value, reading);
  return value;
}

template <typename T, typename Form = T>
void WriteMember(JsonText& out, std::string_view name, const T& value) {
  out.Separate();
  out.text += '"';
  out.text += name;
  out.text += "\":";
  Spelling<Form>::Write(out, value);
}

template <typename T>
bool IsUsual(const T& value, const T& usual) {
  if constexpr (Optional<T>) {
    return !value.has_value();
  } else if constexpr (requires {
                         requires Growable<T>;
                         requires Growable<typename T::value_type> ||
                                      !std::regular<typename T::value_type>;
                       }) {
    return value.empty();
  } else if constexpr (std::regular<T>) {
    return value == usual;
  } else {
    return false;
  }
}

// Adds the struct's keys to the open object.
template <HasSchema T>
void WriteMembers(JsonText& out, const T& value) {
  static const T defaults{};
  ForEachKey<T>([&]<typename K>(const K& key) {
    if constexpr (!std::is_same_v<typename K::SpelledAs, ByHand>) {
      const auto& member = value.*key.member;
      if (key.presence == Presence::kOptional && IsUsual(member, defaults.*key.member)) return;
      WriteMember<typename K::Value, typename K::SpelledAs>(out, key.name, member);
    }
  });
}

// `other_key` is one that the caller reads.
template <HasSchema T>
void ReadMembers(const Field& field, T& value, const Reading& reading,
                 std::string_view other_key = {}) {
  if (!reading.allows_unknown_keys) {
    std::vector<std::string_view> names(other_key.empty() ? 0 : 1, other_key);
    ForEachKey<T>([&](const auto& key) { names.push_back(key.name); });
    field.AllowOnly(names);
  }
  ForEachKey<T>([&]<typename K>(const K& key) {
    if constexpr (!std::is_same_v<typename K::SpelledAs, ByHand>) {
      const std::optional<Field> member =
          key.presence == Presence::kRequired ? field[key.name] : field.Find(key.name);
      if (member) Spelling<typename K::SpelledAs>::Read(*member, value.*key.member, reading);
    }
  });
}

// What Spelling does for a struct, for a specialization to build on.
template <typename T>
struct AsObject {
  static void Write(JsonText& out, const T& value) {
    out.text += '{';
    WriteMembers(out, value);
    out.text += '}';
  }
  static void Read(const Field& field, T& value, const Reading& reading) {
    ReadMembers(field, value, reading);
  }
};

template <HasSchema T>
struct Spelling<T> : AsObject<T> {};

template <>
struct Spelling<bool> {
  static void Write(JsonText& out, bool value) { out.text += value ? "true" : "false"; }
  static void Read(const Field& field, bool& value, const Reading&) { value = field.Bool(); }
};

template <std::integral T>
struct Spelling<T> {
  static void Write(JsonText& out, T value) {
    const fmt::format_int digits(value);
    out.text.append(digits.data(), digits.size());
  }
  static void Read(const Field& field, T& value, const Reading&) {
    // All 64 bits count in what is written as an integer, though other numbers must fit a double.
    const Json& json = field.json();
    if (json.is_number_unsigned()
            ? std::in_range<T>(json.get<uint64_t>())
            : json.is_number_integer() && std::in_range<T>(json.get<int64_t>())) {
      value = json.get<T>();
      return;
    }
    if (!std::in_range<T>(field.Integer()))
      field.Reject(std::is_signed_v<T> ? "a 32-bit integer" : "an integer from 0 up");
    value = static_cast<T>(field.Integer());
  }
};

// A float is written as the double that it equals, so that a reader with only those sees the same.
template <std::floating_point T>
struct Spelling<T> {
  static void Write(JsonText& out, T value) { out.Number(value); }
  static void Read(const Field& field, T& value, const Reading&) {
    if (std::abs(field.Number()) > std::numeric_limits<T>::max()) field.Reject("a 32-bit float");
    value = static_cast<T>(field.Number());
  }
};

template <typename T>
  requires std::is_enum_v<T>
struct Spelling<T> {
  static void Write(JsonText& out, T value) { out.Quote(Name(value)); }
  static void Read(const Field& field, T& value, const Reading&) { value = field.Named<T>(); }
};

template <>
struct Spelling<std::string_view> {
  static void Write(JsonText& out, std::string_view value) { out.Quote(value); }
};

template <>
struct Spelling<std::string> : Spelling<std::string_view> {
  static void Read(const Field& field, std::string& value, const Reading& reading) {
    value = field.Text().substr(0, reading.longest_text);
  }
};

template <typename T>
struct Spelling<std::optional<T>> {
  static void Write(JsonText& out, const std::optional<T>& value) { WriteJson(out, *value); }
  static void Read(const Field& field, std::optional<T>& value, const Reading& reading) {
    value = Parsed<T>(field, reading);
  }
};

template <typename T>
struct Spelling<std::shared_ptr<const T>> {
  static void Write(JsonText& out, const std::shared_ptr<const T>& value) {
    WriteJson(out, *value);
  }
  static void Read(const Field& field, std::shared_ptr<const T>& value, const Reading& reading) {
    value = std::make_shared<const T>(Parsed<T>(field, reading));
  }
};

// `Form` is the items' spelling, if not that of their type.
template <typename Form = void, typename Items>
void WriteList(JsonText& out, const Items& items) {
  out.text += '[';
  for (const auto& item : items) {
    out.Separate();
    Spelling<std::conditional_t<std::is_void_v<Form>, typename Items::value_type, Form>>::Write(
        out, item);
  }
  out.text += ']';
}

template <typename T>
struct Spelling<std::vector<T>> {
  static void Write(JsonText& out, const std::vector<T>& items) { WriteList(out, items); }
  static void Read(const Field& field, std::vector<T>& items, const Reading& reading) {
    items = field.List([&](const Field& item) { return Parsed<T>(item, reading); });
  }
};

}  // namespace convfuzz

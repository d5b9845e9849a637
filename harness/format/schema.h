// A struct lists its members once, in `static constexpr auto Schema()`. Its JSON (json_codec.h) and
// its plain bytes (packed.h) both follow from that list, so a new member is one more Key.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>

namespace convfuzz {

// When a key stands in JSON. Plain bytes hold every member.
enum class Presence : uint8_t {
  kOptional,  // Left out while it has its default.
  kAlways,    // Always written, though a reader can do without it.
  kRequired,
};

// The form of a key that its owner's Spelling writes and reads itself.
struct ByHand;

// `Form` selects a Spelling other than that of the member's type.
template <typename Owner, typename T, typename Form = T>
struct Key {
  using Value = T;
  using SpelledAs = Form;

  constexpr Key(std::string_view key, T Owner::* field, Presence when = Presence::kOptional)
      : name(key), member(field), presence(when) {}

  template <typename Other>
  constexpr Key<Owner, T, Other> As() const {
    return {name, member, presence};
  }

  std::string_view name;
  T Owner::* member;
  Presence presence;
};

template <typename T>
concept HasSchema = requires { T::Schema(); };

template <HasSchema T, typename Visit>
constexpr void ForEachKey(Visit visit) {
  std::apply([&](const auto&... keys) { (visit(keys), ...); }, T::Schema());
}

template <typename T>
concept Optional = requires(T value) { value.has_value(); };

// A vector or a string.
template <typename T>
concept Growable = requires(T value) { value.capacity(); };

}  // namespace convfuzz

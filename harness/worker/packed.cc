#include "harness/worker/packed.h"

#include <cstring>
#include <type_traits>

#include "harness/case/error.h"

namespace convfuzz {
namespace {

template <typename T, typename... Types>
constexpr bool kIsOneOf = (std::is_same_v<std::remove_const_t<T>, Types> || ...);

// Calls `visit` with the members of a struct. One that has gained a member no longer compiles.
template <typename Struct, typename Visit>
void VisitMembers(Struct& whole, Visit visit) {
  // clang-format off
  if constexpr (kIsOneOf<Struct, PerAxis, PadStep, Quantization>) {
    auto& [a, b] = whole; visit(a, b);
  } else if constexpr (kIsOneOf<Struct, Padding, ExplicitTensors, Graph>) {
    auto& [a, b, c] = whole; visit(a, b, c);
  } else if constexpr (kIsOneOf<Struct, Layout, FoundOn, Tensor>) {
    auto& [a, b, c, d] = whole; visit(a, b, c, d);
  } else if constexpr (kIsOneOf<Struct, DataSpec>) {
    auto& [a, b, c, d, e] = whole; visit(a, b, c, d, e);
  } else if constexpr (kIsOneOf<Struct, Geometry>) {
    auto& [a, b, c, d, e, f] = whole; visit(a, b, c, d, e, f);
  } else if constexpr (kIsOneOf<Struct, Problem>) {
    auto& [a, b, c, d, e, f, g] = whole; visit(a, b, c, d, e, f, g);
  } else if constexpr (kIsOneOf<Struct, Step, QuantizationSpec, Axis>) {
    auto& [a, b, c, d, e, f, g, h] = whole; visit(a, b, c, d, e, f, g, h);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y] = whole;
    visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y);
  }
  // clang-format on
}

// Has the same bytes on every little-endian machine.
template <typename T>
concept Raw = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, PadPair>;

template <typename T>
void PackValue(const T& value, std::string& bytes) {
  if constexpr (Raw<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.has_value(); }) {
    PackValue(value.has_value(), bytes);
    if (value) PackValue(*value, bytes);
  } else if constexpr (requires { value.capacity(); }) {
    PackValue(uint64_t{value.size()}, bytes);
    if constexpr (Raw<typename T::value_type>) {
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& item : value) PackValue(item, bytes);
    }
  } else {
    VisitMembers(value, [&](const auto&... members) { (PackValue(members, bytes), ...); });
  }
}

void TakeBytes(void* into, size_t size, std::string_view& bytes) {
  if (size > bytes.size()) throw InputError("a packed problem is cut short");
  if (size > 0) std::memcpy(into, bytes.data(), size);
  bytes.remove_prefix(size);
}

template <typename T>
void UnpackValue(T& value, std::string_view& bytes) {
  if constexpr (Raw<T>) {
    TakeBytes(&value, sizeof value, bytes);
  } else if constexpr (requires { value.has_value(); }) {
    bool present = false;
    UnpackValue(present, bytes);
    if (present) UnpackValue(value.emplace(), bytes);
  } else if constexpr (requires { value.capacity(); }) {
    uint64_t count = 0;
    UnpackValue(count, bytes);
    if (count > bytes.size()) throw InputError("a packed problem is cut short");
    value.resize(count);
    if constexpr (Raw<typename T::value_type>) {
      TakeBytes(value.data(), count * sizeof value[0], bytes);
    } else {
      for (auto& item : value) UnpackValue(item, bytes);
    }
  } else {
    VisitMembers(value, [&](auto&... members) { (UnpackValue(members, bytes), ...); });
  }
}

}  // namespace

void AppendPacked(const Problem& problem, std::string& bytes) { PackValue(problem, bytes); }

std::vector<Problem> Unpack(std::string_view bytes) {
  std::vector<Problem> problems;
  while (!bytes.empty()) UnpackValue(problems.emplace_back(), bytes);
  return problems;
}

}  // namespace convfuzz

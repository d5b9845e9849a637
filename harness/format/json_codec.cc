#include "harness/format/json_codec.h"

namespace convfuzz {

void JsonText::Quote(std::string_view value) {
  const auto is_plain = [](unsigned char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
  };
  if (!std::ranges::all_of(value, is_plain)) {
    text += Dump(value);
    return;
  }
  text += '"';
  text += value;
  text += '"';
}

void JsonText::Number(double value) {
  if (value == std::trunc(value) && std::abs(value) < 0x1p53) {
    WriteJson(*this, static_cast<int64_t>(value));
  } else {
    text += Dump(value);
  }
}

size_t JsonText::Attach(std::span<const std::byte> bytes) {
  const size_t offset = payload.size();
  payload.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return offset;
}

}  // namespace convfuzz

// Hashes that are the same on every platform and in every release, so that files may hold them.
#pragma once

#include <cstdint>
#include <string_view>

namespace convfuzz {

constexpr uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

constexpr uint64_t HashText(std::string_view text) {
  uint64_t hash = text.size();
  for (const unsigned char c : text) hash = Mix(hash, c);
  return hash;
}

}  // namespace convfuzz

// The worker protocol's unit: a JSON header and a binary payload. See docs/protocol.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace convfuzz {

inline constexpr int kProtocolVersion = 1;
inline constexpr size_t kFramePrefixBytes = 16;

struct FrameView {
  std::string_view header;
  std::string_view payload;

  size_t size() const { return kFramePrefixBytes + header.size() + payload.size(); }
};

struct Frame {
  std::string header;
  std::string payload;

  void AppendTo(std::string& stream) const;
};

// Writes the 16 bytes that start a frame. Safe in a signal handler.
void WriteFramePrefix(char* prefix, uint32_t header_size, uint64_t payload_size);

// The first frame in `stream`, if all of it is there. Throws InputError as soon as the bytes
// cannot be a frame.
std::optional<FrameView> PeekFrame(std::string_view stream);

}  // namespace convfuzz

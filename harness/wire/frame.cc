#include "harness/wire/frame.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "harness/system/error.h"

namespace convfuzz {
namespace {

constexpr std::string_view kMagic = "CVFZ";
constexpr uint32_t kMaxHeaderBytes = uint32_t{64} << 20;
constexpr uint64_t kMaxPayloadBytes = uint64_t{4} << 30;

}  // namespace

void Frame::AppendTo(std::string& stream) const {
  stream.resize(stream.size() + kFramePrefixBytes);
  WriteFramePrefix(&stream[stream.size() - kFramePrefixBytes], header.size(), payload.size());
  stream += header;
  stream += payload;
}

void WriteFramePrefix(char* prefix, uint32_t header_size, uint64_t payload_size) {
  std::ranges::copy(kMagic, prefix);
  std::memcpy(prefix + 4, &header_size, 4);
  std::memcpy(prefix + 8, &payload_size, 8);
}

std::optional<FrameView> PeekFrame(std::string_view stream) {
  if (!kMagic.starts_with(stream.substr(0, kMagic.size()))) {
    throw InputError(
        fmt::format("standard output has {:?} where a frame should start", stream.substr(0, 40)));
  }
  if (stream.size() < kFramePrefixBytes) return std::nullopt;
  uint32_t header = 0;
  uint64_t payload = 0;
  std::memcpy(&header, &stream[4], 4);
  std::memcpy(&payload, &stream[8], 8);
  if (header > kMaxHeaderBytes || payload > kMaxPayloadBytes) {
    throw InputError(
        fmt::format("a frame claims a header of {} bytes and a payload of {}, past the limits",
                    header, payload));
  }
  if (stream.size() < kFramePrefixBytes + header + payload) return std::nullopt;
  return FrameView{stream.substr(kFramePrefixBytes, header),
                   stream.substr(kFramePrefixBytes + header, payload)};
}

}  // namespace convfuzz

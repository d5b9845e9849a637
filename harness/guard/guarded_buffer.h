// Memory for an adapter to hand to its library. Sanitizers cannot see into JIT code or assembly,
// so each buffer lies against a guard page, in poison that shows a stray write or a used read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "harness/guard/guard_side.h"
#include "harness/tensor/dtype.h"

namespace convfuzz {

// Two or four of these are a NaN in every float type; as codes they are far from exact data.
inline constexpr uint16_t kPoisonFloat = 0x7fdb;
inline constexpr uint8_t kPoisonCode = 0x9b;

// Fills whole elements of `type` with its poison.
void Poison(std::byte* data, size_t size, DType type);

// Buffers come from a pool that is not thread-safe: make and destroy them on one thread.
class GuardedBuffer {
 public:
  struct Placement {
    GuardSide side = GuardSide::kAfter;
    size_t slack = 0;      // Bytes past the end that the library documents that it may read.
    size_t alignment = 1;  // Beyond the element's own, where the library documents a need.
  };

  // `name`, as in "input", must be a literal. The bytes start as the poison of `type`.
  GuardedBuffer(const char* name, size_t size, DType type, const Placement& placement);
  GuardedBuffer(GuardedBuffer&& other) noexcept;
  GuardedBuffer& operator=(GuardedBuffer&& other) noexcept;
  ~GuardedBuffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view name() const;
  // Describes a write to the poison around the buffer, as in "wrote 4 bytes before the output".
  std::optional<std::string> FindDamage() const;

  struct Region;

 private:
  Region* region_;
  std::byte* data_;
  size_t size_;
  DType type_;
};

// If `address` is in a guard page, writes its place ("16 bytes past the input") and returns the
// length; otherwise returns 0. Safe in a signal handler.
size_t DescribeGuardHit(const void* address, char* text, size_t capacity);

}  // namespace convfuzz

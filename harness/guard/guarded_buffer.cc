#include "harness/guard/guarded_buffer.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <list>
#include <memory_resource>
#include <new>
#include <utility>

namespace convfuzz {

// Accessible pages with a guard on each side. Mapping them costs more than a small case takes to
// run, so small regions are reused.
struct GuardedBuffer::Region {
  std::byte* begin;
  size_t capacity;
  const char* name = nullptr;  // Null while the region is free.
  std::byte* data = nullptr;
  size_t size = 0;
};

namespace {

// Wide enough that a read one row or one channel too far still lands in it.
constexpr size_t kGuardBytes = size_t{1} << 20;
constexpr size_t kMarginBytes = 256;
constexpr size_t kLargestPooled = size_t{1} << 22;

// Kept off the heap, which a library may have overwritten by the time that it hits a guard page.
std::pmr::list<GuardedBuffer::Region>& Regions() {
  static std::array<std::byte, 1 << 18> arena;
  static auto* memory = new std::pmr::monotonic_buffer_resource(arena.data(), arena.size());
  static auto* regions =
      std::pmr::polymorphic_allocator<>(memory).new_object<std::pmr::list<GuardedBuffer::Region>>();
  return *regions;
}

GuardedBuffer::Region* Acquire(size_t bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t capacity =
      bytes <= kLargestPooled ? std::bit_ceil(std::max(bytes, page)) : (bytes / page + 1) * page;
  for (GuardedBuffer::Region& region : Regions()) {
    if (region.name == nullptr && region.capacity == capacity) return &region;
  }
  void* mapped =
      mmap(nullptr, capacity + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  std::byte* begin = static_cast<std::byte*>(mapped) + kGuardBytes;
  if (mprotect(begin, capacity, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return &Regions().emplace_back(begin, capacity);
}

// The part of the region that is poisoned: the buffer and a margin on each side.
std::pair<std::byte*, std::byte*> Poisoned(const GuardedBuffer::Region& region) {
  const size_t before = region.data - region.begin;
  const size_t after = region.capacity - before - region.size;
  return {region.data - std::min(before, kMarginBytes),
          region.data + region.size + std::min(after, kMarginBytes)};
}

}  // namespace

void Poison(std::byte* data, size_t size, DType type) {
  if (IsCoded(type)) {
    std::fill_n(data, size, std::byte{kPoisonCode});
    return;
  }
  for (size_t i = 0; i + 2 <= size; i += 2) std::memcpy(data + i, &kPoisonFloat, 2);
}

GuardedBuffer::GuardedBuffer(const char* name, size_t size, DType type, const Placement& placement)
    : size_(size), type_(type) {
  const size_t alignment = std::max<size_t>(placement.alignment, Facts(type).bytes);
  const size_t extent = (size + placement.slack + alignment - 1) / alignment * alignment;
  region_ = Acquire(extent + kMarginBytes);
  data_ = region_->begin + (placement.side == GuardSide::kAfter ? region_->capacity - extent : 0);
  *region_ = {region_->begin, region_->capacity, name, data_, size};
  const auto [first, last] = Poisoned(*region_);
  Poison(first, last - first, type);
}

GuardedBuffer::GuardedBuffer(GuardedBuffer&& other) noexcept
    : region_(std::exchange(other.region_, nullptr)),
      data_(other.data_),
      size_(other.size_),
      type_(other.type_) {}

GuardedBuffer& GuardedBuffer::operator=(GuardedBuffer&& other) noexcept {
  std::swap(region_, other.region_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(type_, other.type_);
  return *this;
}

GuardedBuffer::~GuardedBuffer() {
  if (region_ == nullptr) return;
  region_->name = nullptr;
  if (region_->capacity <= kLargestPooled) {
    // A library that kept the pointer must not find the right data still there.
    Poison(data_, size_, type_);
    return;
  }
  munmap(region_->begin - kGuardBytes, region_->capacity + 2 * kGuardBytes);
  Regions().remove_if([this](const Region& region) { return &region == region_; });
}

std::string_view GuardedBuffer::name() const { return region_->name; }

std::optional<std::string> GuardedBuffer::FindDamage() const {
  std::array<std::byte, kMarginBytes> clean{};
  Poison(clean.data(), clean.size(), type_);
  const auto [first, last] = Poisoned(*region_);
  std::byte* const end = data_ + size_;
  if (std::memcmp(end, clean.data(), last - end) != 0) {
    size_t reach = last - end;
    while (end[reach - 1] == clean[reach - 1]) --reach;
    return fmt::format("wrote {} bytes past the {}", reach, name());
  }
  if (std::memcmp(first, clean.data(), data_ - first) == 0) return std::nullopt;
  const std::byte* hit = std::mismatch(first, data_, clean.begin()).first;
  return fmt::format("wrote {} bytes before the {}", data_ - hit, name());
}

size_t DescribeGuardHit(const void* address, char* text, size_t capacity) {
  const auto* hit = static_cast<const std::byte*>(address);
  for (const GuardedBuffer::Region& region : Regions()) {
    const std::byte* end = region.begin + region.capacity;
    const bool before = hit >= region.begin - kGuardBytes && hit < region.begin;
    const bool past = hit >= end && hit < end + kGuardBytes;
    if (region.name == nullptr || !(before || past)) continue;
    const ptrdiff_t distance = past ? hit - (region.data + region.size) : region.data - hit;
    const auto written = fmt::format_to_n(text, capacity, "{} bytes {} the {}", distance,
                                          past ? "past" : "before", region.name);
    return std::min(written.size, capacity);
  }
  return 0;
}

}  // namespace convfuzz

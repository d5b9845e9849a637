// Random numbers that are the same on every platform and in every release: a seed in a stored
// case depends on them. The standard distributions differ between libraries, so none is used.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <pcg_random.hpp>

namespace convfuzz {

class Random {
 public:
  // Streams of one seed are independent of each other.
  explicit Random(uint64_t seed, uint64_t stream = 0)
      : engine_(seed ^ (stream * 0x9e3779b97f4a7c15), stream) {}

  uint32_t Bits() { return engine_(); }
  // Passes over that many draws at once. Each of the functions below makes one.
  void Skip(int64_t draws) { engine_.advance(draws); }
  // Uniform over [low, high], which spans at most 2^32 values.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>((Bits() * static_cast<uint64_t>(high - low + 1)) >> 32);
  }
  size_t Index(size_t size) { return Between(0, static_cast<int64_t>(size) - 1); }
  // Uniform over [0, 1).
  double Unit() { return Bits() * 0x1p-32; }
  bool Chance(double probability) { return Unit() < probability; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return std::data(choices)[Index(choices.size())];
  }
  template <typename Range>
  auto PickFrom(const Range& choices) {
    return choices[Index(std::size(choices))];
  }

 private:
  pcg32 engine_;
};

}  // namespace convfuzz

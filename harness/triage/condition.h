// When a bug shows: traits, and bounds on sizes where no trait is exact.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/case/traits.h"

namespace convfuzz {

enum class Quantity : uint8_t {
  kBatch,
  kGroups,
  kInChannels,
  kOutChannels,
  kGroupIn,
  kGroupOut,
  kKernelSize,
  kStride,
  kDilation,
  kInputSize,
  kOutputSize,
  kOutputPixels,  // Of one channel of one image.
  kSumLength,     // The products in one output.
};
constexpr auto NamesOf(Quantity) {
  return NameList("batch", "groups", "in_channels", "out_channels", "in_channels_per_group",
                  "out_channels_per_group", "kernel_size", "stride", "dilation", "input_size",
                  "output_size", "output_pixels", "sum_length");
}

// One for each input and axis that has its own.
Dims ValuesOf(Quantity quantity, const Case& c);

// `c` with each of those values put through `change` in order, as nearly as can be, if that is well
// formed. It is possible if `c` is. A product of sizes is put all in one: the last axis, or the
// channels.
std::optional<Case> Resized(const Case& c, Quantity quantity,
                            const std::function<int64_t(int64_t)>& change);

// As in "batch>=65", "groups%4==3" or "output_size%8!=0". It holds if it does for any value.
struct Bound {
  enum class Form : uint8_t { kAtLeast, kRemainder, kNoMultiple };

  Quantity quantity = Quantity::kBatch;
  Form form = Form::kAtLeast;
  int64_t number = 1;  // The threshold or the modulus.
  int64_t remainder = 0;

  bool Admits(int64_t value) const;
  bool Holds(const Case& c) const;
  std::string Text() const;
  bool operator==(const Bound&) const = default;
};

// Below this, a threshold is nearly always the room that a kernel or a stride needs.
inline constexpr int64_t kLeastThreshold = 5;

struct Condition {
  TraitPattern traits;
  std::vector<Bound> bounds;

  // Throws InputError for a term that is neither a trait nor a bound.
  static Condition Parse(std::span<const std::string> terms);
  std::vector<std::string> Terms() const;

  bool empty() const { return (traits.present | traits.absent).none() && bounds.empty(); }
  bool Holds(const Case& c, const TraitSet& own) const;
  bool Holds(const Case& c) const { return Holds(c, TraitsOf(c)); }
  // Whether it holds wherever `narrower` does.
  bool Contains(const Condition& narrower) const;
  // How surprising it is, in bits, that a generated case meets it. Only an estimate.
  double Surprise() const;

  // Gives up just what it must, to hold for this case too, or wherever `other` holds.
  void Admit(const Case& c, const TraitSet& own);
  void Admit(const Condition& other);
  bool operator==(const Condition& other) const { return Terms() == other.Terms(); }
};

TraitSet WithImplied(const TraitSet& traits);

}  // namespace convfuzz

#include "harness/generate/stretch.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

// The first two are primes, past 256 by less than any tile.
constexpr std::array<int64_t, 3> kLengths = {263, 257, 256};

enum class LongAxis : uint8_t { kOut, kIn, kLast, kFirst, kBatch, kGroups, kBothChannels, kCount };
static_assert(kStretchTurns == kLengths.size() * static_cast<size_t>(LongAxis::kCount));

}  // namespace

std::optional<Case> Stretched(Case c, int64_t turn) {
  using enum LongAxis;
  constexpr auto kAxes = static_cast<int64_t>(kCount);
  const auto axis = static_cast<LongAxis>(turn % kAxes);
  const int64_t length = kLengths[turn / kAxes % kLengths.size()];
  if (c.IsInvalid()) return std::nullopt;
  const auto size = [&](LongAxis which, int64_t own) {
    if (axis == kBothChannels && which <= kIn) return length / 4 + (which == kIn ? 2 : 0);
    return axis == which ? length : std::clamp<int64_t>(own, 1, which == kGroups ? 2 : 3);
  };
  SetChannels(c, size(kGroups, c.groups), size(kIn, c.in_channels() / c.groups),
              size(kOut, c.out_channels / c.groups));
  for (int64_t& kernel : c.kernel.values) kernel = std::min<int64_t>(kernel, 3);
  c.inputs.resize(1);
  Dims& shape = c.inputs[0];
  shape[0] = size(kBatch, shape[0]);
  for (size_t dim = 2; dim < shape.size(); ++dim) shape[dim] = std::min<int64_t>(shape[dim], 4);
  Repair(c);
  MakePossible(c);
  if (axis == kFirst || axis == kLast) {
    const size_t which = axis == kFirst ? 0 : c.rank() - 1;
    const Axis own = Resolve(c, 0).conv.axes[which];
    c.inputs[0][2 + which] +=
        c.transposed() ? length - own.input : (length - own.output) * own.stride;
  }
  return IsWellFormed(c) && HasAnswer(c) ? std::optional(std::move(c)) : std::nullopt;
}

}  // namespace convfuzz

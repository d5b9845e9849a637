// What every operator after the convolution has. One header in this folder holds all that is
// particular to a kind: its fields, rules, geometry, data, shrink steps and reference. It derives
// from Node, hides what it does otherwise, and is included by step.h.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "harness/nodes/computation.h"

namespace convfuzz::node {

struct Kind {
  std::string_view name;  // In files, and in the trait `then=NAME`.
  // What an explanation calls it, as in "the activation was dropped"; none if it cannot be.
  std::string_view sort;
  bool is_feature = false;  // Only a worker that lists its trait is sent it.
  bool convolves = false;
  bool emits = false;
  bool has_operand_per_input = false;
};

// Each kind specializes this for the next free number, which orders the traits.
template <size_t kNumber>
struct Numbered;

// What is left for exact data's first sum, after each node has taken its part.
struct Headroom {
  int64_t largest_level;
  int64_t addends;
};

// A node's place in one run.
struct Site {
  std::span<const Tensor> operands;
  size_t input;
  const Geometry& conv;  // Its own if it convolves, or else the latest.
};

using Interval = std::array<float, 2>;

struct Node {
  // Its fields. One with none is written as its name.
  static constexpr auto Schema() { return std::tuple(); }
  // States its rules to a Rules, and leaves in `channels` those of its output.
  void Check(auto& /*rules*/, int64_t& /*channels*/) const {}
  std::optional<Geometry> GeometryAfter(const Geometry& /*earlier*/) const { return std::nullopt; }

  // Sets its fields from a Random.
  void Draw(auto& /*random*/) {}
  // Fits its fields to the channels that enter it, and leaves those of its output.
  void Repair(int64_t& /*channels*/) {}
  // The shrinker puts each of its kSizes sizes through `change`, and keeps what lowers Size.
  static constexpr size_t kSizes = 0;
  void Resize(size_t /*which*/, const std::function<int64_t(int64_t)>& /*change*/) {}
  int64_t Size() const { return 0; }

  // For one that only clamps, and that backends therefore fuse as bounds on their output.
  std::optional<Interval> Bounds() const { return std::nullopt; }
  // The inputs that data should mostly lie among, if it does not take any size alike.
  std::optional<Interval> Focus() const { return std::nullopt; }
  void Reserve(Headroom& /*headroom*/) const {}
  std::vector<Tensor> Operands(OperandSource& /*source*/) const { return {}; }

  // There is no default for `static constexpr Kind kKind`, or for
  // `void Compute(Computation&, const Site&) const`.

  bool operator==(const Node&) const = default;
};

}  // namespace convfuzz::node

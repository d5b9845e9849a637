// Resolves a case's spellings into plain numbers, once, for the oracle and for every worker.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// The product of `dims`, saturating at INT64_MAX.
int64_t Elements(const Dims& dims);

struct Axis {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;   // 1 is dense.
  int64_t pad_begin = 0;  // When transposed, padding crops the output.
  int64_t pad_end = 0;
  int64_t output_padding = 0;
  int64_t output = 1;  // 0 when the convolution is impossible.

  int64_t span() const { return dilation * (kernel - 1) + 1; }
  bool operator==(const Axis&) const = default;
};

// One convolution on one input shape.
struct Geometry {
  bool transposed = false;
  int64_t batch = 1;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  std::vector<Axis> axes;

  int64_t group_in() const { return in_channels / groups; }
  int64_t group_out() const { return out_channels / groups; }
  // One field of every axis, as in `Each(&Axis::stride)`.
  Dims Each(int64_t Axis::* field) const;
  Dims InputShape() const;
  Dims OutputShape() const;
  // PyTorch's order: [out, in / groups, kernel...], or [in, out / groups, kernel...] if transposed.
  Dims WeightShape() const;
  // The output channel that the weight at this flat index feeds.
  int64_t ChannelOfWeight(int64_t index) const;
  // K: the most products that one output sums.
  int64_t Taps() const;
  bool IsPossible() const;
  bool operator==(const Geometry&) const = default;
};

// A case's whole graph on one of its inputs.
struct Graph {
  Dims input;                         // Before any pad step.
  Geometry conv;                      // After the pad steps.
  std::vector<Geometry> later_convs;  // One per `conv` step, in order.

  // The shape of the value that enters `then[step]`; `step == then.size()` gives the result's.
  Dims ShapeBefore(const std::vector<Step>& then, size_t step) const;
  bool operator==(const Graph&) const = default;
};

// `c` must be well formed.
Graph Resolve(const Case& c, size_t input);
std::vector<Graph> Resolve(const Case& c);

// Whether every input has an output. A backend must decline a case that is not possible.
bool IsPossible(const std::vector<Graph>& graphs);

// The multiplications of all the convolutions, saturating at INT64_MAX.
int64_t Products(const std::vector<Graph>& graphs);

// The turns of the slowest reasonable loop, which tries every tap at every output. With a stride,
// a transposed convolution has far more of those than products.
int64_t LoopTurns(const std::vector<Graph>& graphs);

}  // namespace convfuzz

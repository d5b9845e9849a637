// A case's nodes on one input, resolved once for the oracle and for every worker.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

// A case's whole graph on one of its inputs.
struct Graph {
  Dims input;                         // Before any pad step.
  Geometry conv;                      // After the pad steps.
  std::vector<Geometry> later_convs;  // One per `conv` step, in order.

  // The latest convolution before `then[step]`, whose output has the shape of what enters that
  // step. `step == then.size()` stands for the result.
  const Geometry& ConvBefore(const std::vector<Step>& then, size_t step) const;
  Dims ShapeBefore(const std::vector<Step>& then, size_t step) const {
    return ConvBefore(then, step).OutputShape();
  }
  static constexpr auto Schema() {
    return std::tuple(Key("input", &Graph::input).As<ByHand>(),
                      Key("conv", &Graph::conv, Presence::kAlways),
                      Key("later_convs", &Graph::later_convs));
  }
  bool operator==(const Graph&) const = default;
};

// `c` must be well formed.
Graph Resolve(const Case& c, size_t input);
std::vector<Graph> Resolve(const Case& c);

struct Output {
  std::string name;  // As in "result", "then.2" or "gradient.weight".
  DType type;
  Dims shape;
  std::optional<Gradient> gradient;
};

// What each run gives, in order.
std::vector<Output> OutputsOf(const Case& c, const Graph& graph);

// Whether every input has an output. A backend must decline a case that is not possible.
bool IsPossible(const std::vector<Graph>& graphs);

// Whether it is possible, and has no invalid argument.
bool HasAnswer(const Case& c);

// Whether a block of its outputs follows from a block of its inputs alone. Not so where a pad or a
// second convolution moves elements, or a scale or a gradient depends on a whole tensor.
bool CanBeJudgedInBlocks(const Case& c);

// The sizes of the inputs, the weight and the first convolution's outputs.
struct Footprint {
  // Past this, a tensor crosses to and from a worker in pieces.
  static constexpr int64_t kLargestSentWhole = int64_t{1} << 27;

  int64_t most_elements = 0;
  int64_t most_bytes = 0;
  int64_t bytes = 0;

  bool IsStreamed() const { return most_elements > kLargestSentWhole; }
};
Footprint FootprintOf(const Case& c, const std::vector<Graph>& graphs);
inline bool IsStreamed(const Case& c) { return FootprintOf(c, Resolve(c)).IsStreamed(); }

// The multiplications of all the convolutions, saturating at INT64_MAX.
int64_t Products(const std::vector<Graph>& graphs);

// The turns of the slowest reasonable loop, which tries every tap at every output. With a stride,
// a transposed convolution has far more of those than products.
int64_t LoopTurns(const std::vector<Graph>& graphs);

}  // namespace convfuzz

// A case with its geometry resolved and its tensors filled: all that a backend needs to run it.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "harness/case/case.h"
#include "harness/case/graph.h"
#include "harness/tensor/admitted.h"
#include "harness/tensor/tensor.h"

namespace convfuzz {

struct Problem {
  Case spelled;
  std::vector<Graph> graphs;   // One per input.
  std::vector<Tensor> inputs;  // All with one quantization; f32 when the backend quantizes them.
  Tensor weight;
  std::optional<Tensor> bias;
  // The tensors of each step in `spelled.then`. Each kind's header in harness/nodes says what they
  // are.
  std::vector<std::vector<Tensor>> operands;
  // Of every output, and of every value that a backend stores between steps.
  Quantization output_quantization;
  // With `spelled.gradients`, for each input: the gradient of a loss with respect to its result.
  std::vector<Tensor> output_gradients;

  template <typename Self, typename Visit>
  static void ForEachTensor(Self& problem, Visit visit) {
    visit(problem.weight);
    if (problem.bias) visit(*problem.bias);
    for (auto& tensor : problem.inputs) visit(tensor);
    for (auto& tensor : problem.output_gradients) visit(tensor);
    for (auto& tensors : problem.operands) std::ranges::for_each(tensors, visit);
  }
  // Whether every tensor has its bytes.
  bool IsHeld() const;
  // Walks the graph on one input, from the first node to the last.
  void Compute(size_t input, Computation& value) const;

  static constexpr auto Schema() {
    using enum Presence;
    return std::tuple(
        Key("case", &Problem::spelled).As<ByHand>(), Key("graphs", &Problem::graphs).As<ByHand>(),
        Key("inputs", &Problem::inputs, kRequired), Key("weight", &Problem::weight, kRequired),
        Key("bias", &Problem::bias), Key("operands", &Problem::operands, kRequired),
        Key("output_gradients", &Problem::output_gradients),
        Key("output", &Problem::output_quantization).As<ByHand>());
  }
};

// What one output may hold, as stored: codes if its type is coded.
struct ExpectedTensor {
  DType type = DType::kF32;
  Dims shape;
  std::vector<double> values;
  // The inclusive range of right numbers, which is NaN if there are none. A NaN is right where
  // `values` has one. Both are empty when only `values` is right.
  std::vector<double> low;
  std::vector<double> high;

  double Low(size_t i) const { return low.empty() ? values[i] : low[i]; }
  double High(size_t i) const { return high.empty() ? values[i] : high[i]; }
  bool Admits(size_t i, double actual) const {
    return IsAdmitted(values[i], Low(i), High(i), actual);
  }
};

// For each input, the outputs that OutputsOf names. A backend is given none for a case that has no
// answer.
using Expectation = std::vector<std::vector<ExpectedTensor>>;

}  // namespace convfuzz

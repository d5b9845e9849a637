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

// What an exported program must show, so that it need check nothing else.
enum class Shown : uint8_t {
  kAnything,
  kOutput,        // Wrong values, or a wrong shape.
  kError,         // An error, a hang, or the lack of an error that is due.
  kDecline,       // A clean refusal of what the library accepts otherwise.
  kMemory,        // A crash, or a stray access.
  kSecondRun,     // A second run of the last input gives other bits.
  kUsedOperator,  // A fresh operator gives other bits for the last input.
};
constexpr auto NamesOf(Shown) {
  return NameList("anything", "output", "error", "decline", "memory", "second_run",
                  "used_operator");
}

// The case that runs these of its inputs, in this order, with any values that it gives them.
Case OnInputs(Case c, const std::vector<size_t>& chosen);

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
  Shown shows = Shown::kAnything;  // Set only for an export.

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
  // The problem that runs these of its inputs, in this order, on the same data.
  Problem OnInputs(const std::vector<size_t>& chosen) const;
  // Walks the graph on one input, from the first node to the last.
  void Compute(size_t input, Computation& value) const;

  static constexpr auto Schema() {
    using enum Presence;
    return std::tuple(
        Key("case", &Problem::spelled).As<ByHand>(), Key("graphs", &Problem::graphs).As<ByHand>(),
        Key("inputs", &Problem::inputs, kRequired), Key("weight", &Problem::weight, kRequired),
        Key("bias", &Problem::bias), Key("operands", &Problem::operands, kRequired),
        Key("output_gradients", &Problem::output_gradients), Key("shows", &Problem::shows),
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
  // In an export, what the backend gave, if this is the output that was wrong.
  std::vector<double> observed;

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

// What each planted fault does. A fault tampers with a copy of the problem, with the results or
// with memory, so the correct code needs no knowledge of it. faults.cc says when each applies.
#pragma once

#include <optional>
#include <vector>

#include "backends/planted/arithmetic.h"
#include "harness/case/traits.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz::planted {

// What an operator knows besides its problem.
struct History {
  TraitSet earlier_traits;  // Of all the cases that the process prepared before this one.
  bool unlucky = false;     // Drawn afresh for each operator, one time in three.
  int64_t tap = 0;          // The `tap` setting.
  std::vector<size_t> inputs_run;
  std::vector<Tensor> last_results;
};

// Everything that a fault may touch.
struct Site {
  Problem problem;
  Arithmetic arithmetic;
  const History& history;
  size_t input = 0;
  std::optional<GuardedTensor> input_memory;   // From Stage::kCompute on.
  std::optional<GuardedTensor> weight_memory;  // Likewise.
  std::vector<Tensor> results;                 // From Stage::kResult on.
  std::vector<GuardedTensor> output_memory;    // At Stage::kStore.
  std::optional<Refusal> refusal;              // Ends the request.

  Geometry& conv() { return problem.graphs[input].conv; }
  Tensor& x() { return problem.inputs[input]; }
  bool IsRepeat() const;
  bool ShapeHasChanged() const;
};

namespace inject {

// Geometry.
void SwapPaddingSides(Site& site);
void IgnoreDilation(Site& site);
void UseFirstStrideEverywhere(Site& site);
void ReplicateInsteadOfReflecting(Site& site);
void ClampOutputSize(Site& site);

// Operands.
void TransposeWeights(Site& site);
void FlipKernel(Site& site);
void IgnoreGroups(Site& site);
void IgnoreGroupsAfterReshape(Site& site);
void IgnoreInputGaps(Site& site);
void SkipLastInputChannel(Site& site);
void DropBias(Site& site);
void DropActivations(Site& site);
void ReuseFirstResidual(Site& site);

// Quantization and precision.
void IgnoreInputZeroPoint(Site& site);
void IgnoreOutputZeroPoint(Site& site);
void PadWithCodeZero(Site& site);
void UseFirstWeightScale(Site& site);
void RequantizeBeforeActivation(Site& site);
void DropLowInputByte(Site& site);
void RoundOperandsToF16(Site& site);
void ClipLargeInputs(Site& site);
void SaturatePairs(Site& site);
void ReverseSumOnRepeat(Site& site);
void ReverseSumAfterReshape(Site& site);
void DropTap(Site& site);

// Results.
void LeaveOutputUnwritten(Site& site);
void LeaveLastChannelUnwritten(Site& site);
void RepeatFirstImage(Site& site);
void KeepStaleOutput(Site& site);
void AliasSecondConsumer(Site& site);
void DropLastColumn(Site& site);
void AddColumn(Site& site);
void CorruptAfterTransposed(Site& site);
void CorruptIfUnlucky(Site& site);

// Gradients, views, special values and sizes.
void KeepFirstImageOfGradient(Site& site);
void DropGradientTerm(Site& site);
void IgnoreGradientView(Site& site);
void IgnoreWeightView(Site& site);
void AddMaskedNeighbour(Site& site);
void ZeroNans(Site& site);
void SumInHalves(Site& site);
void IgnoreCrops(Site& site);
void Accept(Site& site);
void WrapInputIndex(Site& site);
void WrapOutputOffset(Site& site);

// Memory.
void ReadPastInput(Site& site);
void ReadBeforeInput(Site& site);
void WritePastOutput(Site& site);
void ClearOutputGaps(Site& site);
void ModifyInput(Site& site);
void ModifyWeights(Site& site);

// The process and its answers.
void Abort(Site& site);
void Segfault(Site& site);
void Hang(Site& site);
void Decline(Site& site);
void Fail(Site& site);
void FailAfterReshape(Site& site);
void DeclineAfterReshape(Site& site);

}  // namespace inject
}  // namespace convfuzz::planted

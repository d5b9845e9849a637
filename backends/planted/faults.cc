#include "backends/planted/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backends/planted/injections.h"
#include "harness/case/traits.h"
#include "harness/system/error.h"

namespace convfuzz::planted {

using enum Stage;
using namespace inject;

// clang-format off
std::span<const Fault> AllFaults() {
  static const std::vector<Fault> faults = {
      // The five founding patterns.
      {"even_kernel_same", "\"same\" puts the odd column first",
       "wrong_values", {"quantized", "padding=same", "span_even"},
       kCompute, SwapPaddingSides},
      {"scalar_kernel_conv1d", "a scalar kernel size becomes a pair",
       "refused", {"quantized", "rank=1", "kernel=scalar", "spatial_kernel"},
       kPrepare, Fail},
      {"valid_padding_aborts", "\"valid\" becomes a list of one element, and a check aborts",
       "crash", {"rank=2", "padding=valid"},
       kPrepare, Abort},
      {"grouped_reshape", "weights reordered for a new shape lose their groups",
       "wrong_values", {"quantized", "grouped", "shape_changes"},
       kCompute, IgnoreGroupsAfterReshape},
      {"requantized_before_relu", "the result is requantized before a fused ReLU",
       "wrong_values", {"dtype=qint8", "then=relu"},
       kCompute, RequantizeBeforeActivation},

      // Something else is computed instead.
      {"padding_sides_swapped", "each axis's paddings change ends",
       "wrong_values", {"padding=pairs", "pad_asymmetric"},
       kCompute, SwapPaddingSides},
      {"weights_transposed", "input and output channels change places",
       "wrong_values", {"transposed", "in_channels_several", "out_channels_several"},
       kCompute, TransposeWeights},
      {"kernel_flipped", "the kernel is mirrored",
       "wrong_values", {"rank=3", "kernel_even"},
       kCompute, FlipKernel},
      {"groups_ignored", "every group reads the first group's channels",
       "wrong_values", {"grouped", "dilated"},
       kCompute, IgnoreGroups},
      {"bias_dropped", "the bias is not added",
       "wrong_values", {"bias", "depthwise"},
       kCompute, DropBias},
      {"activation_dropped", "activations are not applied",
       "wrong_values", {"then=clamp", "strided"},
       kCompute, DropActivations},
      {"input_zero_point_ignored", "the input's zero point is taken as 0",
       "wrong_values", {"input_zero_point", "pointwise"},
       kCompute, IgnoreInputZeroPoint},
      {"output_zero_point_ignored", "the output's zero point is taken as 0",
       "wrong_values", {"output_zero_point", "transposed"},
       kCompute, IgnoreOutputZeroPoint},
      {"stale_output", "a new shape leaves the last run's output in place",
       "wrong_values", {"shape_shrinks", "float"},
       kResult, KeepStaleOutput},
      {"output_never_written", "nothing is stored",
       "wrong_values", {"stride_exceeds_kernel", "input_unit_axis"},
       kResult, LeaveOutputUnwritten},

      // Geometry, channels and steps.
      {"dilation_ignored", "the kernel is applied densely",
       "wrong_values", {"transposed", "dilated", "kernel_nonsquare"},
       kCompute, IgnoreDilation},
      {"first_stride_everywhere", "the first axis's stride serves every axis",
       "wrong_values", {"stride_nonsquare", "depthwise_multiplier"},
       kCompute, UseFirstStrideEverywhere},
      {"reflect_as_replicate", "reflection repeats the border instead",
       "wrong_values", {"pad_mode=reflect"},
       kCompute, ReplicateInsteadOfReflecting},
      {"input_gap_ignored", "a slice is read as if it were dense",
       "wrong_values", {"input_channel_gap", "layout=channels_last"},
       kCompute, IgnoreInputGaps},
      {"input_channel_tail_skipped", "each group's last input channel is not summed",
       "wrong_values", {"in_channel_tail", "dtype=f16"},
       kCompute, SkipLastInputChannel},
      {"output_channel_tail_unwritten", "the last output channel is not stored",
       "wrong_values", {"out_channel_tail", "strided", "layout=channels_last"},
       kResult, LeaveLastChannelUnwritten},
      {"large_batch_repeats", "every image gets the first one's result",
       "wrong_values", {"batch_large"},
       kResult, RepeatFirstImage},
      {"residual_pointer_kept", "later runs add the first run's residual",
       "wrong_values", {"then=residual_add", "several_inputs"},
       kCompute, ReuseFirstResidual},
      {"second_consumer_fused", "a second consumer sees the activated value",
       "wrong_values", {"then=second_consumer", "activation"},
       kResult, AliasSecondConsumer},

      // Quantization and precision.
      {"padded_with_code_zero", "padding holds code 0, not the zero point",
       "wrong_values", {"input_zero_point", "pad_reaches_kernel", "forward"},
       kCompute, PadWithCodeZero},
      {"first_scale_everywhere", "the first channel's weight scale serves them all",
       "wrong_values", {"per_channel", "transposed", "grouped"},
       kCompute, UseFirstWeightScale},
      {"int16_low_byte_lost", "16-bit activations keep only their high byte",
       "wrong_values", {"dtype=qint16", "rank=1"},
       kCompute, DropLowInputByte},
      {"f16_used_for_f32", "inputs and weights are rounded to f16",
       "wrong_values", {"dtype=f32", "data=real"},
       kCompute, RoundOperandsToF16},
      {"undeclared_saturation", "pairs of products saturate at 16 bits",
       "wrong_values", {"dtype=quint8", "data=full_range"},
       kCompute, SaturatePairs},
      {"second_run_differs", "a second run sums in another order",
       "wrong_values", {"dtype=f32", "data=real", "in_channels_wide"},
       kCompute, ReverseSumOnRepeat},
      {"reshape_reorders_sum", "after a new shape, sums run in another order than a fresh operator's",
       "wrong_values", {"dtype=f32", "data=real", "shape_grows"},
       kCompute, ReverseSumAfterReshape},

      // Shapes.
      {"output_padding_lost", "the output is a column short",
       "wrong_shape", {"output_padded", "grouped"},
       kResult, DropLastColumn},
      {"output_size_rounded_up", "a partial window gives an extra column",
       "wrong_shape", {"input_has_unread_tail", "dilated", "padded"},
       kResult, AddColumn},

      // Deaths.
      {"empty_batch_crash", "an empty batch is dereferenced",
       "crash", {"empty_batch"},
       kCompute, Segfault},
      {"many_groups_crash", "a table of groups overflows",
       "crash", {"many_groups", "quantized", "strided"},
       kCompute, Segfault},
      {"large_stride_hang", "a loop over stride phases never ends",
       "hang", {"transposed", "stride_large", "kernel_even", "bias"},
       kCompute, Hang},

      // Memory.
      {"input_overread", "a vector load passes the input's end",
       "memory", {"in_channel_tail", "pointwise", "!guard=before"},
       kCompute, ReadPastInput},
      {"input_underread", "a padded window reads before the input",
       "memory", {"depthwise", "padded", "guard=before"},
       kCompute, ReadBeforeInput},
      {"output_overwrite", "a vector store passes the output's end",
       "memory", {"out_channel_tail", "output_unit_axis", "batched"},
       kStore, WritePastOutput},
      {"output_gap_cleared", "the whole of a sliced output is cleared first",
       "memory", {"output_channel_gap", "batched"},
       kStore, ClearOutputGaps},
      {"input_modified", "the input is used as scratch space",
       "memory", {"then=batch_norm", "padded"},
       kStore, ModifyInput},
      {"weights_modified", "run-time weights are packed in place",
       "memory", {"runtime_weights", "kernel_large"},
       kStore, ModifyWeights},

      // Refusals, and their absence.
      {"one_element_stride_declined", "a stride spelled [2] is declined, though 2 is not",
       "refused", {"stride=one_element"},
       kPrepare, Decline},
      {"reshape_fails", "a second shape ends in an error",
       "refused", {"batch_changes", "dtype=bf16", "ungrouped"},
       kCompute, FailAfterReshape},
      {"reshape_declined", "a second shape is declined, though a fresh operator runs it",
       "refused", {"batch_changes", "runtime_weights"},
       kCompute, DeclineAfterReshape},
      {"impossible_accepted", "an output size below 1 is raised to 1",
       "accepted_invalid", {"impossible", "forward"},
       kPrepare, ClampOutputSize},
  };
  return faults;
}

std::span<const Fault> ReachFaults() {
  static const std::vector<Fault> faults = {
      {"input_gradient_flipped", "the backward pass mirrors the kernel",
       "wrong_values", {"gradient=input", "kernel_even"},
       kBackward, FlipKernel},
      {"weight_gradient_undilated", "the backward pass ignores the dilation",
       "wrong_values", {"gradient=weight", "dilated", "spatial_kernel"},
       kBackward, IgnoreDilation},
      {"bias_gradient_of_one_image", "the backward pass sums only the first image",
       "wrong_values", {"gradient=bias", "batched"},
       kBackward, KeepFirstImageOfGradient},
      {"gradient_skips_activation", "gradients pass through an activation unchanged",
       "wrong_values", {"gradients", "activation"},
       kBackward, DropActivations},
      {"reflected_gradient_misplaced", "the gradient of a reflected pad goes to the edge",
       "wrong_values", {"gradient=input", "pad_mode=reflect"},
       kBackward, ReplicateInsteadOfReflecting},
      {"output_gradient_read_as_dense", "the output gradient's strides are ignored",
       "wrong_values", {"output_gradient_view", "view=permuted"},
       kBackward, IgnoreGradientView},
      {"weight_view_read_as_dense", "the weights' strides are ignored",
       "wrong_values", {"weight_view", "view=permuted"},
       kCompute, IgnoreWeightView},
      {"masked_neighbour", "each output adds its neighbour times zero",
       "wrong_values", {"special_values", "padded"},
       kResult, AddMaskedNeighbour},
      {"relu_drops_nan", "a NaN becomes 0, though no allowance says so",
       "wrong_values", {"special=nan", "then=relu"},
       kResult, ZeroNans},
      {"half_accumulator", "f16 products are summed in f16, though no allowance says so",
       "wrong_values", {"data=one_sign", "data=real", "dtype=f16"},
       kCompute, SumInHalves},
      {"crop_ignored", "a negative padding counts as 0",
       "wrong_values", {"pad_negative"},
       kCompute, IgnoreCrops},
      {"groups_divide_first", "the channels are divided by the groups before those are checked",
       "crash", {"invalid=groups", "invalid_zero"},
       kPrepare, Abort},
      {"dilation_unchecked", "a dilation below 1 is taken",
       "accepted_invalid", {"invalid=dilation", "meaningless"},
       kPrepare, Accept},
      {"split_sum_loses_its_tail", "a large layer's sum leaves out the last input channel",
       "wrong_values", {"size=layer", "in_channels_wide"},
       kCompute, SkipLastInputChannel},
      {"input_index_wraps", "the input's index has 31 bits",
       "wrong_values", {"size=huge"},
       kCompute, WrapInputIndex},
      {"output_offset_wraps", "the output's offset in bytes has 32 bits",
       "wrong_values", {"size=huge"},
       kCompute, WrapOutputOffset},
  };
  return faults;
}

std::span<const Fault> ProcessFaults() {
  static const std::vector<Fault> faults = {
      {"after_transposed", "one output is wrong if the process has prepared a transposed case",
       "wrong_values", {"forward", "grouped"},
       kResult, CorruptAfterTransposed},
      {"flaky", "one output is wrong, at random, on one operator in three",
       "wrong_values", {"dilated"},
       kResult, CorruptIfUnlucky},
      {"large_inputs_clipped", "inputs are clipped at 128, which only a model's own reach",
       "wrong_values", {"float"},
       kCompute, ClipLargeInputs},
      {"dropped_tap", "one output lacks the product that the setting `tap` numbers",
       "wrong_values", {},
       kCompute, DropTap},
      {"dropped_gradient_term", "one element of each gradient lacks the term that `tap` numbers",
       "wrong_values", {"gradients"},
       kBackward, DropGradientTerm},
  };
  return faults;
}
// clang-format on

const Fault* FindFault(std::string_view name) {
  for (const std::span<const Fault> faults : {AllFaults(), ReachFaults(), ProcessFaults()}) {
    const auto found = std::ranges::find(faults, name, &Fault::name);
    if (found != faults.end()) return &*found;
  }
  return nullptr;
}

Fault ParseFault(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('@'));
  const Fault* own = FindFault(name);
  if (own == nullptr) {
    throw InputError(
        fmt::format("there is no fault \"{}\"; docs/backends/planted.md lists them", name));
  }
  Fault fault = *own;
  if (name == text) return fault;
  fault.condition.clear();
  for (const auto term : std::views::split(text.substr(name.size()), '@')) {
    if (!term.empty()) fault.condition.emplace_back(term.begin(), term.end());
  }
  TraitPattern::Parse(fault.condition);
  return fault;
}

}  // namespace convfuzz::planted

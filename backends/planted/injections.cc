#include "backends/planted/injections.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace convfuzz::planted {

bool Site::IsRepeat() const { return std::ranges::count(history.inputs_run, input) > 0; }

bool Site::ShapeHasChanged() const {
  const std::vector<Dims>& shapes = problem.spelled.inputs;
  return std::ranges::any_of(history.inputs_run,
                             [&](size_t earlier) { return shapes[earlier] != shapes[input]; });
}

namespace inject {
namespace {

// Gives the tensor `shape`, and element i the value `value(old values, i)`.
template <typename Value>
void Rewrite(Tensor& tensor, Dims shape, Value value) {
  const std::vector<double> old = tensor.Values();
  std::vector<double> values(Elements(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = value(old, i);
  tensor.bytes = Tensor::From(tensor.type, {}, values).bytes;
  tensor.shape = std::move(shape);
}

template <typename Value>
void Rewrite(Tensor& tensor, Value value) {
  Rewrite(tensor, tensor.shape, value);
}

// The elements of one channel of one image, or of one kernel.
int64_t Plane(const Tensor& tensor) {
  return Elements(Dims(tensor.shape.begin() + 2, tensor.shape.end()));
}

void ResizeRows(Tensor& tensor, int64_t change) {
  Dims shape = tensor.shape;
  const int64_t old_width = shape.back();
  const int64_t width = shape.back() += change;
  Rewrite(tensor, shape, [&](auto& old, int64_t i) {
    return old[i / width * old_width + std::min(i % width, old_width - 1)];
  });
}

void PoisonFirstElement(Tensor& tensor) {
  if (!tensor.bytes.empty()) Poison(tensor.bytes.data(), Facts(tensor.type).bytes, tensor.type);
}

void FlipFirstByte(const GuardedTensor& memory) {
  if (memory.size() > 0) *memory.data() ^= std::byte{1};
}

void ReverseSum(Summation& summation) {
  summation = summation == Summation::kReversed ? Summation::kForward : Summation::kReversed;
}

void Touch(const std::byte* address) {
  [[maybe_unused]] const std::byte read = *static_cast<const volatile std::byte*>(address);
}

}  // namespace

void SwapPaddingSides(Site& site) {
  for (Axis& axis : site.conv().axes) std::swap(axis.pad_begin, axis.pad_end);
}

void IgnoreDilation(Site& site) {
  for (Axis& axis : site.conv().axes) axis.dilation = 1;
}

void UseFirstStrideEverywhere(Site& site) {
  for (Axis& axis : site.conv().axes) axis.stride = site.conv().axes[0].stride;
}

void ReplicateInsteadOfReflecting(Site& site) {
  for (node::Pad& pad : site.problem.spelled.before) {
    if (pad.mode == PadMode::kReflect) pad.mode = PadMode::kReplicate;
  }
}

void ClampOutputSize(Site& site) {
  site.refusal.reset();
  // The steps' operands were shaped for no output at all.
  site.problem.spelled.then.clear();
  for (Graph& graph : site.problem.graphs) {
    for (Axis& axis : graph.conv.axes) axis.output = std::max<int64_t>(axis.output, 1);
  }
}

void TransposeWeights(Site& site) {
  const int64_t kernel = Plane(site.problem.weight);
  const int64_t columns = site.problem.weight.shape[1];
  const int64_t rows = site.problem.weight.shape[0] / site.conv().groups;
  Rewrite(site.problem.weight, [&](auto& old, int64_t i) {
    const int64_t cell = i / kernel % (rows * columns);
    return old[i + (cell % columns * rows + cell / columns - cell) * kernel];
  });
}

void FlipKernel(Site& site) {
  const int64_t kernel = Plane(site.problem.weight);
  Rewrite(site.problem.weight,
          [&](auto& old, int64_t i) { return old[i + kernel - 1 - 2 * (i % kernel)]; });
}

void IgnoreGroups(Site& site) {
  const int64_t group = site.conv().group_in() * Plane(site.x());
  const int64_t image = group * site.conv().groups;
  Rewrite(site.x(), [&](auto& old, int64_t i) { return old[i / image * image + i % group]; });
}

void IgnoreGroupsAfterReshape(Site& site) {
  if (site.ShapeHasChanged()) IgnoreGroups(site);
}

void IgnoreInputGaps(Site& site) {
  Tensor& x = site.x();
  if (x.bytes.empty() || !site.problem.spelled.layout) return;
  const GuardedTensor dense = GuardedTensor::Output(
      "input", x.type, x.shape, Strides(x.shape, site.problem.spelled.layout->order), {});
  std::memcpy(dense.data(), site.input_memory->data(), dense.size());
  x.bytes = dense.Read().bytes;
}

void SkipLastInputChannel(Site& site) {
  const int64_t plane = Plane(site.x());
  const int64_t channels = site.conv().group_in();
  const double zero = site.x().quantization.zero_point;
  Rewrite(site.x(), [&](auto& old, int64_t i) {
    return i / plane % channels == channels - 1 ? zero : old[i];
  });
}

void DropBias(Site& site) { site.problem.bias.reset(); }

void DropActivations(Site& site) {
  for (Step& step : site.problem.spelled.then) {
    if (step.kind().sort == "activation") step = {node::Clamp{.min = -HUGE_VALF, .max = HUGE_VALF}};
  }
}

void ReuseFirstResidual(Site& site) {
  for (size_t i = 0; i < site.problem.operands.size(); ++i) {
    if (!site.problem.spelled.then[i].Is<node::ResidualAdd>()) continue;
    std::vector<Tensor>& addends = site.problem.operands[i];
    const std::vector<double> first = addends[0].Values();
    if (first.empty()) continue;
    Rewrite(addends[site.input], [&](auto&, int64_t at) { return first[at % first.size()]; });
  }
}

void IgnoreInputZeroPoint(Site& site) { site.x().quantization.zero_point = 0; }

void IgnoreOutputZeroPoint(Site& site) { site.problem.output_quantization.zero_point = 0; }

void PadWithCodeZero(Site& site) {
  site.arithmetic.padding_value = -site.x().quantization.zero_point;
}

void UseFirstWeightScale(Site& site) {
  std::vector<float>& scales = site.problem.weight.quantization.scales;
  if (scales.size() > 1) scales.resize(1);
}

void RequantizeBeforeActivation(Site& site) {
  // A range that must hold the negative half too has steps twice as wide.
  site.arithmetic.conv_grid = 2 * site.problem.output_quantization.Scale();
}

void DropLowInputByte(Site& site) {
  Rewrite(site.x(), [](auto& old, int64_t i) { return static_cast<int>(old[i]) & ~0xff; });
}

void RoundOperandsToF16(Site& site) {
  for (Tensor* tensor : {&site.x(), &site.problem.weight}) {
    Rewrite(*tensor, [](auto& old, int64_t i) { return RoundTo(DType::kF16, old[i]); });
  }
}

void ClipLargeInputs(Site& site) {
  Rewrite(site.x(), [](auto& old, int64_t i) { return std::clamp(old[i], -128.0, 128.0); });
}

void SaturatePairs(Site& site) { site.arithmetic.summation = Summation::kInt16Pairs; }

void ReverseSumOnRepeat(Site& site) {
  if (site.IsRepeat()) ReverseSum(site.arithmetic.summation);
}

void ReverseSumAfterReshape(Site& site) {
  if (site.ShapeHasChanged()) ReverseSum(site.arithmetic.summation);
}

void DropTap(Site& site) { site.arithmetic.dropped_tap = site.history.tap; }

void LeaveOutputUnwritten(Site& site) {
  Tensor& result = site.results[0];
  Poison(result.bytes.data(), result.bytes.size(), result.type);
}

void LeaveLastChannelUnwritten(Site& site) {
  Tensor& result = site.results[0];
  const size_t channel = Plane(result) * Facts(result.type).bytes;
  for (int64_t image = 1; image <= result.shape[0]; ++image) {
    Poison(result.bytes.data() + (image * result.shape[1] - 1) * channel, channel, result.type);
  }
}

void RepeatFirstImage(Site& site) {
  const int64_t image = site.results[0].shape[1] * Plane(site.results[0]);
  Rewrite(site.results[0], [&](auto& old, int64_t i) { return old[i % image]; });
}

void KeepStaleOutput(Site& site) {
  if (!site.ShapeHasChanged()) return;
  const std::vector<std::byte>& stale = site.history.last_results[0].bytes;
  std::vector<std::byte>& fresh = site.results[0].bytes;
  std::copy_n(stale.begin(), std::min(stale.size(), fresh.size()), fresh.begin());
}

void AliasSecondConsumer(Site& site) {
  if (site.results.size() > 1 && site.results[1].shape == site.results[0].shape)
    site.results[1] = site.results[0];
}

void DropLastColumn(Site& site) { ResizeRows(site.results[0], -1); }

void AddColumn(Site& site) { ResizeRows(site.results[0], 1); }

void CorruptAfterTransposed(Site& site) {
  static const TraitSet transposed = TraitsNamed(std::vector<std::string>{"transposed"});
  if (Includes(site.history.earlier_traits, transposed)) PoisonFirstElement(site.results[0]);
}

void CorruptIfUnlucky(Site& site) {
  if (site.history.unlucky) PoisonFirstElement(site.results[0]);
}

void ReadPastInput(Site& site) {
  Touch(site.input_memory->data() + site.input_memory->size() + 12);
}

void ReadBeforeInput(Site& site) { Touch(site.input_memory->data() - 4); }

void WritePastOutput(Site& site) {
  std::memset(site.output_memory[0].data() + site.output_memory[0].size(), 0, 4);
}

void ClearOutputGaps(Site& site) {
  GuardedTensor& output = site.output_memory[0];
  std::fill_n(output.data(), output.size(), std::byte{0});
  output.Write(site.results[0]);
}

void ModifyInput(Site& site) { FlipFirstByte(*site.input_memory); }

void ModifyWeights(Site& site) { FlipFirstByte(*site.weight_memory); }

void Abort(Site& /*site*/) {
  std::fputs("planted: check failed: the argument list has the wrong length\n", stderr);
  std::abort();
}

void Segfault(Site& /*site*/) { std::raise(SIGSEGV); }

void Hang(Site& /*site*/) {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void Decline(Site& site) { site.refusal = {Status::kDeclined, "expected one value per axis"}; }

void Fail(Site& site) { site.refusal = {Status::kFailed, "the output shape is negative"}; }

void FailAfterReshape(Site& site) {
  if (site.ShapeHasChanged()) site.refusal = {Status::kFailed, "could not reorder the weights"};
}

void DeclineAfterReshape(Site& site) {
  if (site.ShapeHasChanged()) site.refusal = {Status::kDeclined, "the batch size is fixed"};
}

}  // namespace inject
}  // namespace convfuzz::planted

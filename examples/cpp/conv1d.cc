// A convfuzz backend for one small kernel. See docs/backends/own.md.
#include "harness/case/traits.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz {

// The code under test, on dense channels-first memory. Yours would be in your library.
void Conv1d(const Geometry& conv, const float* x, const float* w, float* y) {
  const Axis& a = conv.axes[0];
  for (int64_t i = 0; i < conv.batch * conv.out_channels * a.output; ++i) {
    const float* image = x + i / a.output / conv.out_channels * conv.in_channels * a.input;
    const float* filter = w + i / a.output % conv.out_channels * conv.Taps();
    y[i] = 0;
    for (int64_t tap = 0; tap < conv.Taps(); ++tap) {
      const int64_t at = i % a.output * a.stride + tap % a.kernel * a.dilation - a.pad_begin;
      if (at >= 0 && at < a.input) y[i] += image[tap / a.kernel * a.input + at] * filter[tap];
    }
  }
}

// What that function has no way to say.
// clang-format off
const std::vector<std::vector<std::string>> kLimits = {
    {"!rank=1"}, {"!dtype=f32"}, {"mixed_weights"}, {"mixed_output"}, {"transposed"}, {"grouped"},
    {"bias"}, {"before=pad"}, {"followed"}, {"impossible"}, {"noncontiguous"},
    {"layout=channels_last"}, {"weight_layout=channels_last"}};
// clang-format on

struct Conv1dOperator : Operator {
  explicit Conv1dOperator(const Problem& p) : problem(p) {}

  Answer<std::vector<Tensor>> Run(size_t index) override {
    const Geometry& conv = problem.graphs[index].conv;
    const GuardedBuffer::Placement guard{problem.spelled.guard};
    const auto dense = [](const Dims& shape) { return Strides(shape, Order::kChannelsFirst); };
    const Tensor& input = problem.inputs[index];
    const Dims shape = conv.OutputShape();
    auto x = GuardedTensor::Input("input", input, dense(input.shape), guard);
    auto w = GuardedTensor::Input("weights", problem.weight, dense(conv.WeightShape()), guard);
    auto y = GuardedTensor::Output("output", DType::kF32, shape, dense(shape), guard);
    const auto floats = [](GuardedTensor& t) { return reinterpret_cast<float*>(t.data()); };
    Conv1d(conv, floats(x), floats(w), floats(y));
    for (const GuardedTensor* tensor : {&x, &w, &y}) {
      if (auto intact = tensor->CheckIntact(); !intact) return std::unexpected(intact.error());
    }
    return std::vector{y.Read()};
  }

  const Problem& problem;
};

struct Conv1dBackend : Backend {
  Description Describe(const Options& /*options*/) override {
    return {.name = "conv1d", .version = "1.0", .variants = {{.avoid = kLimits}}};
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options&, Progress& progress) override {
    const TraitSet traits = TraitsOf(problem.spelled);
    for (const auto& limit : kLimits) {
      if (!TraitPattern::Parse(limit).Matches(traits)) continue;
      return Refuse(Status::kInexpressible, "Conv1d cannot say " + limit[0]);
    }
    progress.Enter({"direct", "direct"});
    return Prepared{std::make_unique<Conv1dOperator>(problem)};
  }
};

std::unique_ptr<Backend> MakeConv1dBackend() { return std::make_unique<Conv1dBackend>(); }

}  // namespace convfuzz

// The golden vectors here are a promise to every stored case. If one changes, mend the code.
#include "oracles/fill.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "harness/case/case_file.h"
#include "harness/case/traits.h"
#include "harness/generate/generator.h"
#include "harness/system/error.h"
#include "oracles/expect.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;

// The outputs of the PCG project's demo program, which seeds with 42 on stream 54.
TEST(Fill, TheEngineIsPcg32) {
  Random random(42 ^ (54 * 0x9e3779b97f4a7c15), 54);
  EXPECT_THAT((std::vector{random.Bits(), random.Bits(), random.Bits()}),
              ElementsAre(0xa15c02b7, 0x7b47f409, 0xba1d3330));
}

// Worked out apart from this code, by the recipe in docs/numerics.md.
TEST(Fill, SeedSevenMeansTheseNumbers) {
  const Problem problem = Fill(ParseCase(
      R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 2, "bias": true, "seed": 7})"));
  EXPECT_THAT(problem.inputs[0].Values(), ElementsAre(53, -38, -38, 47));
  EXPECT_THAT(problem.weight.Values(), ElementsAre(-6, -3));
  EXPECT_THAT(problem.bias->Values(), ElementsAre(-4));
}

// FNV-1a over every tensor, scale and zero point.
uint64_t Digest(const Problem& problem) {
  std::vector<Tensor> tensors = problem.inputs;
  tensors.push_back(problem.weight);
  tensors.push_back(problem.bias.value_or(Tensor{}));
  tensors.push_back({.quantization = problem.output_quantization});
  for (const auto& step : problem.operands) tensors.insert(tensors.end(), step.begin(), step.end());
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](const auto& values) {
    for (const std::byte byte : std::as_bytes(std::span(values))) {
      hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
    }
  };
  for (const Tensor& tensor : tensors) {
    add(tensor.bytes);
    add(tensor.quantization.scales);
    add(std::array{tensor.quantization.zero_point});
  }
  return hash;
}

TEST(Fill, ASeedMeansTheSameInEveryRelease) {
  const std::string steps = R"("then": ["channel_add", "batch_norm", "residual_add", "relu6",
      {"op": "conv", "kernel": 3, "padding": 1}])";
  const std::vector<std::pair<std::string, uint64_t>> golden = {
      {R"("dtype": "f32")", 0x83bc1140e16bafe2},
      {R"("dtype": "f16")", 0x123c95f82e575ecb},
      {R"("dtype": "bf16", "data": {"sparse_pass": 1})", 0xf0b2989c48b387a5},
      {R"("dtype": "qint8")", 0x9c9a859570b9689d},
      {R"("dtype": "quint8", "op": "conv_transpose", "groups": 2)", 0x6ee7d46cd3c3aa85},
      {R"("dtype": "quint8", "weight_dtype": "quint8", "output_dtype": "int32",
          "quantization": {"weight_zero_point": 100, "bias_scale": 0.0625})",
       0xc91f68dfef7e4e1},
      {R"("dtype": "qint16")", 0x59a69c57afea4d0d},
      {R"("dtype": "qint8_dynamic")", 0x6db83c9bd8cd66de},
      {R"("dtype": "f32", "data": "real")", 0xc6b5a390fd9aab30},
      {R"("dtype": "qint8", "data": {"mode": "real", "full_range": true})", 0xe0d16ebcbcbc72cc},
      {R"("dtype": "f32", )" + steps, 0x922e9ed5c580f53d},
      {R"("dtype": "qint8", )" + steps, 0x859c24b13e56b5c1},
      {R"("dtype": "f16", "data": "real", )" + steps, 0x95463dc623c381c8},
      {R"("dtype": "quint8", "data": "real", )" + steps, 0x5423adb1a17b7253},
  };
  for (const auto& [keys, digest] : golden) {
    const Case c = ParseCase(R"({"inputs": [[1, 32, 4, 4], [2, 32, 3, 5]], "out_channels": 4,
        "kernel": 3, "bias": true, "seed": 12345, )" +
                             keys + "}");
    EXPECT_EQ(fmt::format("{:#x}", Digest(Fill(c))), fmt::format("{:#x}", digest)) << keys;
  }
}

TEST(Fill, SparsePassesTogetherTouchEveryWeightOnce) {
  for (const std::string op : {"conv", "conv_transpose"}) {
    Case c = ParseCase(R"({"inputs": [[1, 256, 3, 3]], "out_channels": 6, "kernel": 3, "groups": 2,
        "dtype": "qint8", "op": ")" +
                       op + "\"}");
    EXPECT_EQ(CountSparsePasses(c), 10);  // 1,152 taps, with room for 127 in an output.
    std::vector<int> touched(size_t{6} * 1152);
    for (int pass = 0; pass < 10; ++pass) {
      c.data.sparse_pass = pass;
      const std::vector<double> weights = Fill(c).weight.Values();
      for (size_t i = 0; i < weights.size(); ++i) touched[i] += weights[i] != 0 ? 1 : 0;
    }
    EXPECT_THAT(touched, testing::Each(1));
  }
}

TEST(Fill, WeightCodesStayWhereSixteenBitPairsCannotSaturate) {
  for (const std::string data : {"exact", "real"}) {
    const Case c = ParseCase(R"({"inputs": [[1, 1, 1]], "out_channels": 500, "kernel": 1,
        "dtype": "quint8", "weight_dtype": "quint8", "output_dtype": "f32",
        "quantization": {"weight_zero_point": 96, "per_channel": true}, "data": ")" +
                             data + "\"}");
    EXPECT_THAT(Fill(c).weight.Values(), testing::Each(testing::DoubleNear(128, 64)));
  }
}

TEST(Fill, ExactDataLeavesOneRightAnswer) {
  // A square root, a curve and a backend's own choice of scale are not exact, and no NaN equals
  // another.
  const TraitSet inexact = TraitsNamed(
      std::vector<std::string>{"data=real", "special_values", "then=batch_norm", "then=leaky_relu",
                               "then=hardswish", "then=sigmoid", "dtype=qint8_dynamic"});
  Random random(1);
  for (int i = 0; i < 3000; ++i) {
    const Case c = Generate(random);
    // A value may or may not saturate before an add, if its zero point leaves it no room.
    const bool may_saturate =
        std::abs(ResolveZeroPoints(c).output - MiddleCode(c.OutputType())) > 95;
    const bool only_activations = std::ranges::all_of(c.then, &Step::Clamps);
    if ((TraitsOf(c) & inexact).any() || (may_saturate && !only_activations)) continue;
    for (const auto& outputs : Predict(Fill(c)).expected) {
      ASSERT_TRUE(outputs.empty() || outputs[0].low == outputs[0].high) << FormatCase(c);
    }
  }
}

TEST(Fill, AnyBlockOfALargeTensorIsWhatTheWholeHolds) {
  for (
      const char* text :
      {R"({"inputs": [[2, 3, 1000, 701]], "out_channels": 3, "kernel": 1, "seed": 5, "then": ["residual_add"]})",
       R"({"inputs": [[1, 1500, 3]], "out_channels": 1000, "kernel": 3, "seed": 6, "dtype": "qint16"})",
       R"({"inputs": [[1, 3, 3]], "out_channels": 500000, "kernel": 3, "data": {"magnitude": 2}})"}) {
    const Problem problem = Fill(ParseCase(text));
    ASSERT_FALSE(problem.IsHeld());
    const Tensor& tensor = problem.weight.source ? problem.weight : problem.operands[0][0];
    const Tensor whole = tensor.Held();
    Random random(1);
    for (int i = 0; i < 300; ++i) {
      Box box{tensor.shape, tensor.shape};
      for (size_t dim = 0; dim < box.shape.size(); ++dim) {
        box.first[dim] = random.Between(0, tensor.shape[dim] - 1);
        box.shape[dim] =
            random.Between(1, std::min<int64_t>(3, tensor.shape[dim] - box.first[dim]));
      }
      ASSERT_EQ(tensor.Block(box).Values(), whole.Block(box).Values()) << text;
    }
  }
}

}  // namespace
}  // namespace convfuzz

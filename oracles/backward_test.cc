#include <gtest/gtest.h>

#include <numeric>

#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "oracles/expect.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

TEST(Gradients, OfAStridedConvolutionAreThoseWorkedOutByHand) {
  const auto outputs =
      Predict(
          Fill(ParseCase(
              R"({"inputs": [[1, 1, 5]], "out_channels": 1, "kernel": 2, "stride": 2, "bias": true,
      "gradients": ["bias", "input", "weight"],
      "tensors": {"weight": [2, 3], "bias": [0], "inputs": [[1, 2, 3, 4, 5]], "output_gradients": [[1, 10]]}})")))
          .expected[0];
  EXPECT_EQ(outputs[1].values, (std::vector<double>{2, 3, 20, 30, 0}));
  EXPECT_EQ(outputs[2].values, (std::vector<double>{31, 42}));
  EXPECT_EQ(outputs[3].values, (std::vector<double>{11}));
}

TEST(Gradients, AtACornerEitherSlopeIsRightAndNoOther) {
  const ExpectedTensor dx =
      Predict(
          Fill(ParseCase(
              R"({"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 1, "then": ["relu"], "gradients": ["input"],
      "tensors": {"weight": [2], "inputs": [[-1, 0, 1]], "output_gradients": [[3, 3, 3]]}})")))
          .expected[0][1];
  EXPECT_TRUE(dx.Admits(0, 0) && dx.Admits(1, 0) && dx.Admits(1, 6) && dx.Admits(2, 6));
  EXPECT_FALSE(dx.Admits(0, 6) || dx.Admits(1, -1) || dx.Admits(1, 7) || dx.Admits(2, 0));
}

TEST(Gradients, AgreeWithFiniteDifferences) {
  Random random(7);
  int compared = 0;
  int at_a_corner = 0;
  while (compared < 1500) {
    Case c = Generate(random);
    if (c.gradients.empty() || !HasAnswer(c) || c.inputs[0][0] == 0 || WorkOf(c) > 40'000) continue;
    c.dtype = DType::kF32;
    c.weight_dtype = c.output_dtype = std::nullopt;
    c.data = {DataMode::kReal};
    const Problem problem = Fill(c);
    const std::vector<double> dy = problem.output_gradients[0].Values();
    const std::vector<ExpectedTensor> expected = Predict(problem).expected[0];
    const std::vector<Output> outputs = OutputsOf(c, problem.graphs[0]);
    for (size_t i = outputs.size() - c.gradients.size(); i < outputs.size(); ++i) {
      const size_t element = random.Index(expected[i].values.size());
      constexpr double kStep = 0x1p-7;
      const auto loss = [&](double step) {
        Problem moved = problem;
        Tensor& tensor = outputs[i].gradient == Gradient::kInput    ? moved.inputs[0]
                         : outputs[i].gradient == Gradient::kWeight ? moved.weight
                                                                    : *moved.bias;
        std::vector<double> values = tensor.Values();
        values[element] += step;
        Store(tensor.type, values, tensor.bytes);
        const std::vector<double> y = Predict(moved).expected[0][0].values;
        return std::inner_product(y.begin(), y.end(), dy.begin(), 0.0);
      };
      const double right = (loss(kStep) - loss(0)) / kStep;
      const double left = (loss(0) - loss(-kStep)) / kStep;
      const double tolerance = 2e-3 * (1 + std::abs(right));
      // The two sides differ where the step crosses a corner, or the curve bends sharply.
      if (std::abs(right - left) > tolerance) {
        ++at_a_corner;
        continue;
      }
      ++compared;
      ASSERT_NEAR(expected[i].values[element], (left + right) / 2, 2 * tolerance)
          << outputs[i].name << FormatCase(c);
    }
  }
  EXPECT_LT(at_a_corner, 200);
}

}  // namespace
}  // namespace convfuzz

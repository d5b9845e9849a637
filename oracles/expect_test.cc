#include "oracles/expect.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "harness/case/case_file.h"
#include "oracles/fill.h"
#include "oracles/judge.h"
#include "oracles/rounding.h"
#include "oracles/solution.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;

// A 1-D problem with one output channel.
Problem Given(const std::string& keys) {
  return Fill(ParseCase(R"({"out_channels": 1, )" + keys + "}"));
}

ExpectedTensor Expected(const std::string& keys, const Numerics& numerics = {}) {
  return Predict(Given(keys), numerics).expected.at(0).at(0);
}

TEST(Rounding, TiesGoToEvenAndOverflowGoesToInfinity) {
  using enum Direction;
  EXPECT_EQ(RoundToFloat(2049, DType::kF16, kNearest), 2048);
  EXPECT_EQ(RoundToFloat(2051, DType::kF16, kNearest), 2052);
  EXPECT_EQ(RoundToFloat(-257, DType::kBf16, kDown), -258);
  EXPECT_EQ(RoundToFloat(-257, DType::kBf16, kUp), -256);
  EXPECT_EQ(RoundToFloat(0x1.8p-24, DType::kF16, kNearest), 0x1p-23);
  EXPECT_EQ(RoundToFloat(65519, DType::kF16, kNearest), 65504);
  EXPECT_EQ(RoundToFloat(65520, DType::kF16, kNearest), INFINITY);
  EXPECT_EQ(RoundToFloat(1e9, DType::kF16, kDown), 65504);
}

TEST(Expect, GivenIntegersAreProvablyExact) {
  const ExpectedTensor y = Expected(R"("inputs": [[1, 1, 3]], "kernel": 2, "bias": true,
      "tensors": {"inputs": [[1, 2, 3]], "weight": [1, 10], "bias": [-1]})");
  EXPECT_THAT(y.values, ElementsAre(20, 31));
  EXPECT_TRUE(y.low.empty());
  EXPECT_FALSE(y.Admits(0, NAN));
}

TEST(Expect, TheBoundFollowsTheMagnitudesAndNotTheirSum) {
  // K = 2 gives 5 roundings of 2^-24, on magnitudes that sum to 2^25.
  const std::string keys = R"("inputs": [[1, 1, 2]], "kernel": 2,
      "tensors": {"inputs": [[16777215, 16777215]], "weight": [1, -1]})";
  EXPECT_EQ(Expected(keys).values[0], 0);
  EXPECT_NEAR(Expected(keys).High(0), 10, 1e-4);
  EXPECT_NEAR(Expected(keys, {.rounds_either_way = true}).Low(0), -20, 1e-4);
}

TEST(Expect, ASubnormalInputMayBeFlushed) {
  // 2^-20 is subnormal in f16.
  const ExpectedTensor y = Expected(R"("inputs": [[1, 1, 1]], "kernel": 1, "dtype": "f16",
      "tensors": {"inputs": [[9.5367431640625e-7]], "weight": [1024]})");
  EXPECT_TRUE(y.Admits(0, 0) && y.Admits(0, 0x1p-10));
}

TEST(Expect, OnlyATieHasAStepOfSlack) {
  // The products are 2.25, 2.5, 2.75 and -32 steps, around a zero point of -110.
  const ExpectedTensor y = Expected(R"("inputs": [[1, 1, 4]], "kernel": 1, "dtype": "qint8",
      "quantization": {"input_scale": 0.5, "weight_scale": 0.5, "output_scale": 1,
                       "output_zero_point": -110},
      "tensors": {"inputs": [[9, 10, 11, -128]], "weight": [1]})");
  EXPECT_THAT(y.low, ElementsAre(-108, -108, -107, -128));
  EXPECT_THAT(y.high, ElementsAre(-108, -107, -107, -128));
}

TEST(Expect, PaddingHoldsTheZeroPointAndEachChannelHasItsScale) {
  const Problem problem = Fill(ParseCase(R"({"inputs": [[1, 1, 1]], "out_channels": 2, "kernel": 2,
      "padding": "same", "bias": true, "dtype": "quint8", "output_dtype": "f32",
      "quantization": {"input_scale": 2, "input_zero_point": 100, "weight_scale": [1, 0.25]},
      "tensors": {"inputs": [[103]], "weight": [5, 7, -4, 9], "bias": [1, 2]}})"));
  EXPECT_THAT(Predict(problem).expected[0][0].values, ElementsAre(32, -5));
}

TEST(Expect, PadModesAreThoseOfPyTorch) {
  const auto padded = [](const std::string& mode) {
    return Expected(R"("inputs": [[1, 1, 3]], "kernel": 1,
        "tensors": {"inputs": [[1, 2, 3]], "weight": [1]},
        "before": [{"op": "pad", "padding": [[2, 1]], "mode": ")" +
                    mode + "\"}]")
        .values;
  };
  EXPECT_THAT(padded("zeros"), ElementsAre(0, 0, 1, 2, 3, 0));
  EXPECT_THAT(padded("reflect"), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded("replicate"), ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded("circular"), ElementsAre(2, 3, 1, 2, 3, 1));
}

TEST(Expect, ASecondConsumerSeesTheValueBeforeTheActivation) {
  const Prediction prediction = Predict(Given(R"("inputs": [[1, 1, 3]], "kernel": 1,
      "then": ["second_consumer", "relu6"], "tensors": {"inputs": [[-1, 2, 7]], "weight": [1]})"));
  EXPECT_THAT(prediction.expected[0][0].values, ElementsAre(0, 2, 6));
  EXPECT_THAT(prediction.expected[0][1].values, ElementsAre(-1, 2, 7));
}

TEST(Expect, AFrameworksOwnGridsDecideTheAnswer) {
  // 1.3 and 2.2 become 1.5 and 2, and their product of 3 becomes 4.
  const Problem problem = Given(
      R"("inputs": [[1, 1, 1]], "kernel": 1, "tensors": {"inputs": [[1.3]], "weight": [2.2]})");
  const auto grid = [](float scale) { return Grid{{{scale}}, -128, 127}; };
  const ExpectedTensor y =
      Predict(problem, {}, ChosenQuantization{grid(0.5), grid(1), grid(4)}).expected[0][0];
  EXPECT_EQ(y.Low(0), 4);
  EXPECT_EQ(y.High(0), 4);
}

TEST(Expect, AFoldedBatchNormsShiftMovesToAWholeNumberOfProducts) {
  // A product is 0.5, so the shift of 0.2 becomes 0, and 1.2 becomes 1.
  const Problem problem = Given(R"("inputs": [[1, 1, 1]], "kernel": 1, "then": ["batch_norm"],
      "tensors": {"inputs": [[1]], "weight": [1], "operands": [[[1], [0.2], [0], [1]]]})");
  const auto grid = [](float scale) { return Grid{{{scale}}, -128, 127}; };
  ChosenQuantization grids{grid(0.5), grid(1), grid(0.125), {{}}};
  EXPECT_EQ(Predict(problem, {}, grids).expected[0][0].Low(0), 1);
  grids.steps[0].input = grid(0.125);
  EXPECT_EQ(Predict(problem, {}, grids).expected[0][0].Low(0), 1.25);
}

std::string_view VerdictOf(const Problem& problem, const Execution& execution) {
  Solution solution(Fill(problem.spelled), PlainReference);
  return Name(Judge({&problem, {0}}, {}, execution, solution).outcome.verdict);
}

Execution Answered(Dims shape, const std::vector<double>& values, bool delegated = true) {
  return {.delegated = delegated,
          .runs = {{{Tensor::From(DType::kF32, std::move(shape), values)}}}};
}

TEST(Judge, OutputsAreComparedWhoeverRanThem) {
  const Problem problem =
      Given(R"("inputs": [[1, 1, 1]], "kernel": 1, "tensors": {"inputs": [[2]], "weight": [3]})");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, 1}, {6})), "pass");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, 1}, {6}, false)), "fallback");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, 1}, {6.000001}, false)), "wrong_values");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1}, {6})), "wrong_shape");
  EXPECT_EQ(VerdictOf(problem, {}), "harness_error");
  EXPECT_EQ(VerdictOf(problem, {.status = Status::kDeclined}), "unsupported");
  EXPECT_EQ(VerdictOf(problem, {.status = Status::kFailed}), "refused");
}

TEST(Judge, OnlyASumThatMayOverflowMayBeNaN) {
  const auto verdict = [](const std::string& weight, double actual) {
    return VerdictOf(Given(R"("inputs": [[1, 1, 2]], "kernel": 2, "then": ["channel_add"],
        "tensors": {"inputs": [[3e38, -3e38]], "weight": )" +
                           weight + "}"),
                     Answered({1, 1, 1}, {actual}));
  };
  EXPECT_EQ(verdict("[2, 2]", NAN), "pass");
  EXPECT_EQ(verdict("[2, 2]", INFINITY), "pass");
  EXPECT_EQ(verdict("[0.5, 0.5]", NAN), "wrong_values");
}

TEST(Judge, AnImpossibleCaseMustBeDeclined) {
  const Problem problem = Given(R"("inputs": [[1, 1, 1]], "kernel": 3)");
  EXPECT_EQ(VerdictOf(problem, {.status = Status::kDeclined}), "rejected");
  EXPECT_EQ(VerdictOf(problem, {.status = Status::kFailed}), "rejected");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, 0}, {})), "rejected");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, 1}, {0})), "accepted_invalid");
  EXPECT_EQ(VerdictOf(problem, Answered({1, 1, -1}, {})), "accepted_invalid");
  EXPECT_EQ(VerdictOf(problem, {.ending = Ending::kCrashed}), "crash");
}

TEST(Solution, TheReferenceRunsOnceForEachCaseAndNumerics) {
  static int runs = 0;
  RecentSolutions recent([](const Geometry& conv, auto input, auto weight) {
    ++runs;
    return PlainReference(conv, input, weight);
  });
  Case c = ParseCase(R"({"inputs": [[1, 2, 5]], "out_channels": 2, "kernel": 3})");
  const auto first = recent.Of(c)->For({}, std::nullopt);
  const int once = runs;
  EXPECT_EQ(recent.Of(c)->For({.deterministic = false, .source = "its manual"}, std::nullopt),
            first);
  EXPECT_EQ(runs, once);
  EXPECT_NE(recent.Of(c)->For({.accumulator = DType::kF16}, std::nullopt), first);
  c.guard = GuardSide::kBefore;
  EXPECT_EQ(recent.Of(c)->problem().spelled, c);
}

ExpectedTensor After(std::string_view op, std::string_view values) {
  const Case c = ParseCase(fmt::format(
      R"({{"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1, "then": [{}], "tensors": {{"weight": [1], "inputs": [{}]}}}})",
      op, values));
  return Predict(Fill(c)).expected[0][0];
}

TEST(Curves, GiveTheirValuesWithinAFewUnitsOfRoundoff) {
  const ExpectedTensor leaky = After(R"({"op": "leaky_relu", "slope": 0.5})", "[-3, 0, 2, -0.5]");
  EXPECT_EQ(leaky.values, (std::vector{-1.5, 0.0, 2.0, -0.25}));
  EXPECT_TRUE(leaky.low.empty());
  const ExpectedTensor hardswish = After(R"("hardswish")", "[-4, -1.5, 1.5, 5]");
  EXPECT_EQ(hardswish.values, (std::vector{0.0, -0.375, 1.125, 5.0}));
  EXPECT_FALSE(hardswish.Admits(0, 1e-30) || hardswish.Admits(2, 1.125001));
  const ExpectedTensor sigmoid = After(R"("sigmoid")", "[0, 1, -2, 40]");
  EXPECT_TRUE(sigmoid.Admits(0, 0.5) && sigmoid.Admits(1, 0.7310586) &&
              sigmoid.Admits(2, 0.1192029) && sigmoid.Admits(3, 1));
  EXPECT_FALSE(sigmoid.Admits(1, 0.73106));
}

}  // namespace
}  // namespace convfuzz

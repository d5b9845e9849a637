// What a backend cannot get a pass for.
#include "harness/check/checker.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "harness/case/case_file.h"
#include "oracles/fill.h"
#include "oracles/judge.h"

namespace convfuzz {
namespace {

Case TrustCase(const std::string& name) {
  return LoadCase(CONVFUZZ_SOURCE_DIR "/corpus/trust/" + name + ".json");
}

// Judges `values` as the one output of `c`.
Outcome JudgeValues(const Case& c, const std::vector<double>& values, Execution execution = {},
                    const Variant& variant = {}) {
  Solution solution(Fill(c), PlainReference);
  const DType type = execution.quantization ? DType::kF32 : c.OutputType();
  execution.runs = {{{Tensor::From(type, Resolve(c, 0).conv.OutputShape(), values)}}};
  return Judge({&solution.problem(), {0}}, variant, execution, solution).outcome;
}

Execution Narrow(std::optional<bool> halves_weights = std::nullopt) {
  return {.numerics = Numerics{.narrow_int8 = true, .halves_weights = halves_weights}};
}

// The weights 1 and 7 meet the inputs 1, 2, 3. Halving moves each weight by at most one.
TEST(NarrowInt8, HalvingExcusesOnlyTheSumOfTheInputsAtOddWeights) {
  const Case c = TrustCase("odd_weights");
  EXPECT_EQ(JudgeValues(c, {15, 23}, Narrow()).verdict, Verdict::kPass);
  EXPECT_EQ(JudgeValues(c, {0, 0}, Narrow()).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {11, 23}, Narrow()).verdict, Verdict::kWrongValues);
  const Outcome halved = JudgeValues(c, {12, 18}, Narrow());
  EXPECT_EQ(halved.verdict, Verdict::kAllowed);
  EXPECT_EQ(halved.reason, "narrow_int8 (weights are halved): up to 5 off");
  EXPECT_EQ(JudgeValues(c, {12, 18}, Narrow(false)).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {12, 18}).verdict, Verdict::kWrongValues);
}

// 210 * -127 + 198 * -80 is -42,510, and saturates at -32,768. That adds 97.4 codes to a result of
// 0.
TEST(NarrowInt8, SaturationExcusesOnlyWhatAPairLosesAndInItsDirection) {
  Case c = TrustCase("onnxruntime_16105");
  const Outcome saturated = JudgeValues(c, {98}, Narrow(false));
  EXPECT_EQ(saturated.verdict, Verdict::kAllowed);
  EXPECT_EQ(saturated.reason, "narrow_int8 (pairs of products saturate): up to 98 codes off");
  EXPECT_EQ(JudgeValues(c, {99}, Narrow(false)).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {98}, Narrow(true)).verdict, Verdict::kWrongValues);
  c.quantization.output_scale = 0.02F;
  EXPECT_EQ(JudgeValues(c, {64}, Narrow(false)).verdict, Verdict::kPass);
  EXPECT_EQ(JudgeValues(c, {63}, Narrow(false)).verdict, Verdict::kWrongValues);
}

// 2^31 - 5000 and 127 * 100 pass 32 bits, and wrap to the far side. With the input -100 they do
// not.
TEST(Int32Overflow, ExcusesOnlyTheOutputsWhoseSumPassesThirtyTwoBits) {
  const Case c = ParseCase(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1, "bias": true,
      "dtype": "qint8", "quantization": {"input_scale": 1, "weight_scale": 1, "output_scale": 33554432},
      "tensors": {"weight": [127], "bias": [2147478648], "inputs": [[100, -100]]}})");
  EXPECT_EQ(JudgeValues(c, {64, 64}).verdict, Verdict::kPass);
  const Outcome wrapped = JudgeValues(c, {-64, 64});
  EXPECT_EQ(wrapped.verdict, Verdict::kAllowed);
  EXPECT_THAT(wrapped.reason, testing::StartsWith("int32_overflow"));
  EXPECT_EQ(JudgeValues(c, {-65, 64}).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {64, -64}).verdict, Verdict::kWrongValues);
}

// A slope of 3/256 for 0.01 takes -128 to -1.5 and not to -1.28.
TEST(SlopeError, MovesOnlyNegativeValuesAndByTheirSize) {
  const Case c = ParseCase(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1,
      "then": [{"op": "leaky_relu", "slope": 0.01}], "tensors": {"weight": [1], "inputs": [[-128, 128]]}})");
  const Execution coarse{.numerics = Numerics{.slope_error = 0.00172}};
  EXPECT_EQ(JudgeValues(c, {-1.5, 128}).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {-1.5, 128}, coarse).verdict, Verdict::kPass);
  EXPECT_EQ(JudgeValues(c, {-1.51, 128}, coarse).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {-1.5, 128.1}, coarse).verdict, Verdict::kWrongValues);
}

TEST(InexactScales, AllowAnUlpOnExactDataAndNoMore) {
  const Case c = TrustCase("odd_weights");
  const Execution inexact{.numerics = Numerics{.inexact_scales = true}};
  EXPECT_EQ(JudgeValues(c, {15, 22.999998}).verdict, Verdict::kWrongValues);
  EXPECT_EQ(JudgeValues(c, {15, 22.999998}, inexact).verdict, Verdict::kPass);
  EXPECT_EQ(JudgeValues(c, {15, 22.9999}, inexact).verdict, Verdict::kWrongValues);
}

// One output channel damages its process, and three are always its own slip.
class DamagedRunner : public Runner {
 public:
  std::optional<Reproducer> Export(const Variant&, const Problem&, const Expectation&) override {
    return std::nullopt;
  }
  void Restart() override { damaged_ = false; }

 protected:
  std::vector<Execution> Send(const Variant&, std::span<const Task> tasks) override {
    std::vector<Execution> executions(tasks.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Case& c = tasks[i].problem->spelled;
      executions[i].status = damaged_ || c.out_channels == 3 ? Status::kHarnessError
                             : c.out_channels == 1           ? Status::kMemory
                                                             : Status::kInexpressible;
      damaged_ |= c.out_channels == 1;
    }
    return executions;
  }

 private:
  bool damaged_ = false;
};

TEST(Checker, BlamesTheAdapterOnlyForWhatItDoesInASoundProcess) {
  std::vector<Case> cases(3,
                          ParseCase(R"({"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1})"));
  cases[1].out_channels = 2;
  cases[2].out_channels = 3;
  DamagedRunner runner;
  const std::vector<Outcome> outcomes = Checker().Check(cases, {}, runner, false);
  EXPECT_EQ(outcomes[0].verdict, Verdict::kMemory);
  EXPECT_EQ(outcomes[1].verdict, Verdict::kUnsupported);
  EXPECT_EQ(outcomes[2].verdict, Verdict::kHarnessError);
}

TEST(ChosenScales, AGridThatLosesEveryValueMakesNoAnswerRight) {
  const Case c = TrustCase("odd_weights");
  const auto with = [](std::optional<Grid> ChosenQuantization::* tensor, float scale) {
    Execution execution{.quantization = ChosenQuantization{}};
    (*execution.quantization).*tensor = Grid{{{scale}, 0}, -128, 127};
    return execution;
  };
  for (const auto tensor :
       {&ChosenQuantization::input, &ChosenQuantization::weight, &ChosenQuantization::output}) {
    for (const float scale : {1e9F, 100.F, 1e-30F}) {
      const Outcome outcome = JudgeValues(c, {0, 0}, with(tensor, scale));
      EXPECT_EQ(outcome.verdict, Verdict::kWrongValues) << scale;
      EXPECT_THAT(outcome.reason, testing::HasSubstr("chose a scale"));
    }
    EXPECT_EQ(JudgeValues(c, {15, 23}, with(tensor, 0.25)).verdict, Verdict::kPass);
  }
}

TEST(ChosenScales, AnOutputAsSmallAsItsInputsRoundingMayHaveAnyFineScale) {
  const Case c = ParseCase(R"({"convfuzz_case":1,"op":"conv","inputs":[[1,1,2]],"out_channels":1,
      "kernel":1,"dtype":"quint8","then":[{"op":"leaky_relu","slope":0.0009765625}],
      "quantization":{"input_scale":1,"input_zero_point":10,"weight_scale":1,"weight_zero_point":0},
      "tensors":{"inputs":[[2,4]],"weight":[1]}})");
  Execution execution{.quantization = ChosenQuantization{}};
  execution.quantization->output = Grid{{{1e-7F}, 0}, 0, 255};
  EXPECT_EQ(JudgeValues(c, {0, 0}, execution).reason, "");
}

TEST(ChosenScales, SoMayOneWhoseProductsCancel) {
  // In floats, -2 * 2 + 4 * 3 - 4 * 2 is 0. On this grid the inputs are 1.98, 3.025 and 1.98.
  const Case c = ParseCase(R"({"inputs":[[1,1,3]],"out_channels":1,"kernel":3,"dtype":"quint8",
      "quantization":{"input_scale":1,"input_zero_point":0,"weight_scale":1,"weight_zero_point":0},
      "tensors":{"inputs":[[2,3,2]],"weight":[-2,4,-4]}})");
  Execution execution{.quantization = ChosenQuantization{}};
  execution.quantization->input = Grid{{{0.055F}, 0}, 0, 255};
  execution.quantization->output = Grid{{{1e-7F}, 0}, 0, 255};
  EXPECT_EQ(JudgeValues(c, {255e-7}, execution).reason, "");
}

TEST(ChosenScales, SoMayOneThatAClampLiftsFromZero) {
  Case c = ParseCase(R"({"inputs":[[1,1,1]],"out_channels":1,"kernel":1,"dtype":"quint8",
      "quantization":{"input_scale":1,"input_zero_point":0,"weight_scale":1,"weight_zero_point":0},
      "then":[{"op":"clamp","min":-4,"max":-2}],"tensors":{"inputs":[[0]],"weight":[-3]}})");
  Execution execution{.quantization = ChosenQuantization{}};
  execution.quantization->output = Grid{{{1e-7F}, 0}, 0, 255};
  EXPECT_EQ(JudgeValues(c, {0}, execution).reason, "");
  c.tensors.inputs = {{1}};
  EXPECT_THAT(JudgeValues(c, {0}, execution).reason, testing::HasSubstr("chose a scale"));
}

TEST(LoweringOnly, NeverGivesAPass) {
  EXPECT_EQ(JudgeValues(TrustCase("odd_weights"), {15, 23}, {}, {.lowering_only = true}).verdict,
            Verdict::kFallback);
}

// Answers 1000.5 for every output. It declines an impossible input, or its whole case beforehand.
class AlwaysWrong : public Runner {
 public:
  explicit AlwaysWrong(bool looks_ahead) : looks_ahead_(looks_ahead) {}

  std::vector<Execution> Send(const Variant&, std::span<const Task> tasks) override {
    std::vector<Execution> executions(tasks.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      const std::vector<Graph>& graphs = tasks[i].problem->graphs;
      for (const size_t input : tasks[i].inputs) {
        const Dims shape = graphs[input].conv.OutputShape();
        if (!IsPossible(looks_ahead_ ? graphs : std::vector{graphs[input]})) {
          executions[i].status = Status::kDeclined;
          break;
        }
        executions[i].runs.push_back(
            {{Tensor::From(DType::kF32, shape, std::vector(Elements(shape), 1000.5))}});
      }
    }
    return executions;
  }
  std::optional<Reproducer> Export(const Variant&, const Problem&, const Expectation&) override {
    return std::nullopt;
  }

 private:
  bool looks_ahead_;
};

TEST(ImpossibleInput, LeavesTheOthersChecked) {
  for (const bool looks_ahead : {false, true}) {
    AlwaysWrong runner(looks_ahead);
    Case c = TrustCase("valid_then_impossible");
    for (int order = 0; order < 2; ++order) {
      const Outcome outcome = Checker().CheckOne(c, {}, runner);
      ASSERT_EQ(outcome.verdict, Verdict::kWrongValues);
      EXPECT_EQ(outcome.failing->inputs, (std::vector<Dims>{{1, 2, 6}}));
      std::ranges::reverse(c.inputs);
    }
  }
}

TEST(ReachBounds, PutsManyOutputsAtRelu6sUpperBoundAndManyBelow) {
  for (const std::string keys :
       {R"("data": {"reach_bounds": true})", R"("data": {"reach_bounds": true}, "dtype": "f16")",
        R"("data": {"reach_bounds": true, "mode": "real"})"}) {
    const Case c = ParseCase(
        R"({"inputs": [[1, 8, 12, 12]], "out_channels": 8, "kernel": 3, "then": ["relu6"], )" +
        keys + "}");
    const std::vector<double> values = Predict(Fill(c)).expected[0][0].values;
    EXPECT_GT(std::ranges::count(values, 6), std::ssize(values) / 10) << keys;
    EXPECT_GT(std::ranges::count_if(values, [](double v) { return v > 0 && v < 6; }),
              std::ssize(values) / 10)
        << keys;
  }
}

// Answers rightly, but for one element of the result.
class OneWrongElement : public Runner {
 public:
  explicit OneWrongElement(std::optional<size_t> element) : element_(element) {}
  std::optional<Reproducer> Export(const Variant&, const Problem&, const Expectation&) override {
    return std::nullopt;
  }

  int tasks_seen = 0;

 private:
  std::vector<Execution> Send(const Variant&, std::span<const Task> tasks) override {
    std::vector<Execution> executions;
    for (const Task& task : tasks) {
      ++tasks_seen;
      ExpectedTensor y = Predict(*task.problem).expected[0][0];
      if (element_) y.values[*element_] += 1;
      executions.emplace_back().runs.assign(task.inputs.size(),
                                            {{Tensor::From(y.type, y.shape, y.values)}});
    }
    return executions;
  }

  std::optional<size_t> element_;
};

TEST(Checker, NeverSendsAFeatureThatTheWorkerDoesNotList) {
  const std::vector cases = {
      ParseCase(
          R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1, "then": ["sigmoid"], "seed": 1})"),
      ParseCase(R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1, "seed": 1})")};
  OneWrongElement runner(std::nullopt);
  const std::vector<Outcome> outcomes = Checker().Check(cases, {}, runner, false);
  EXPECT_EQ(outcomes[0].verdict, Verdict::kUnsupported);
  EXPECT_EQ(outcomes[0].reason, "the worker does not list the feature then=sigmoid");
  EXPECT_EQ(outcomes[1].verdict, Verdict::kPass);
  EXPECT_EQ(runner.tasks_seen, 1);
  EXPECT_EQ(Checker().CheckOne(cases[0], {.features = AllFeatures()}, runner).verdict,
            Verdict::kPass);
}

TEST(Checker, FindsAndLocatesOneWrongElementOfALargeOutputBlockByBlock) {
  for (const std::string then : {"", R"("channel_add")"}) {
    const Case c = ParseCase(
        R"({"inputs": [[2, 1, 1000, 1100]], "out_channels": 2, "kernel": 1, "seed": 1, "then": [)" +
        then + "]}");
    OneWrongElement right(std::nullopt);
    EXPECT_EQ(Checker().CheckOne(c, {}, right).verdict, Verdict::kPass);
    OneWrongElement wrong(3'300'007);
    const Evidence evidence = Checker().Examine(c, {}, wrong);
    EXPECT_EQ(evidence.outcome.verdict, Verdict::kWrongValues);
    EXPECT_EQ(evidence.mismatch->where,
              "at [1, 1, 0, 7], which is output element 3300007 and reads input elements between "
              "1100007 and 1100007");
  }
}

// It multiplies 2 by 3 rightly, but only alone.
class CrowdedRunner : public Runner {
 public:
  bool Batches() const override { return true; }
  std::optional<Reproducer> Export(const Variant& /*variant*/, const Problem& /*problem*/,
                                   const Expectation& /*expected*/) override {
    return std::nullopt;
  }

 private:
  std::vector<Execution> Send(const Variant& /*variant*/, std::span<const Task> tasks) override {
    const std::vector<double> product = {tasks.size() == 1 ? 6.0 : 0.0};
    return std::vector(tasks.size(),
                       Execution{.runs = {{{Tensor::From(DType::kF32, {1, 1, 1}, product)}}}});
  }
};

TEST(Checker, AWrongResultInASharedModelCountsOnlyIfItRepeatsAlone) {
  const auto product = [](int weight) {
    Case c = ParseCase(R"({"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1, "seed": 1})");
    c.tensors = {.weight = {static_cast<double>(weight)}, .inputs = {{3}}};
    return c;
  };
  CrowdedRunner runner;
  const std::vector<Outcome> outcomes =
      Checker().Check(std::vector{product(2), product(5)}, {}, runner, false);
  EXPECT_EQ(outcomes[0].verdict, Verdict::kPass);
  EXPECT_EQ(outcomes[1].verdict, Verdict::kWrongValues);
}

}  // namespace
}  // namespace convfuzz

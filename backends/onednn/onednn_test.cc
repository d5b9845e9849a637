#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "backends/onednn/onednn_fixture.h"
#include "fuzzers/testing/shared_data.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/worker/selection.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

INSTANTIATE_TEST_SUITE_P(Version, OneDnn, testing::ValuesIn(kBackends),
                         [](const auto& info) { return info.param; });

TEST_P(OneDnn, PassesEachGeometry) {
  ExpectPass(
      worker_,
      {R"({"inputs": [[2, 3, 9]], "out_channels": 5, "kernel": 4, "padding": "same"})",
       R"({"inputs": [[1, 16, 7, 9]], "out_channels": 32, "kernel": [2, 3], "stride": [1, 2],
           "dilation": [3, 1], "padding": [[4, 1], [0, 2]], "groups": 2, "bias": true})",
       R"({"inputs": [[1, 8, 4, 5, 6]], "out_channels": 8, "kernel": [3, 1, 2], "stride": 2,
           "padding": "same_lower", "data": {"mode": "real"}})",
       R"({"inputs": [[1, 8, 6, 6]], "out_channels": 16, "kernel": 3, "groups": 8,
           "guard": "before"})",
       R"({"op": "conv_transpose", "inputs": [[2, 4, 3, 4]], "out_channels": 6, "kernel": [3, 4],
           "stride": [2, 3], "padding": [[1, 0], [0, 2]], "output_padding": [1, 2], "groups": 2,
           "bias": true})",
       R"({"inputs": [[0, 2, 4, 4]], "out_channels": 2, "kernel": 3})",
       R"({"inputs": [[1, 2, 2]], "out_channels": 2, "kernel": 5})"});
}

TEST_P(OneDnn, WinogradsWeightsArePackedAgainFromTheOriginals) {
  // Without a Winograd kernel for this CPU, the case is declined.
  const Outcome outcome =
      TestWorker(GetParam(), "isa=native,format=any,residual=sum,threads=1,algorithm=winograd")
          .Check(
              R"({"inputs": [[2, 1, 1, 1], [1, 1, 1, 1]], "out_channels": 1, "kernel": 3, "padding": 1})");
  EXPECT_FALSE(IsFailure(outcome.verdict)) << outcome.reason;
}

TEST_P(OneDnn, PassesEachLayout) {
  ExpectPass(worker_,
             {R"({"inputs": [[2, 4, 5, 5]], "out_channels": 6, "kernel": 3, "groups": 2,
                  "layout": "channels_last", "weight_layout": "channels_last"})",
              R"({"op": "conv_transpose", "inputs": [[1, 3, 4, 4]], "out_channels": 2, "kernel": 2,
                  "layout": "channels_first", "weight_layout": "channels_first"})",
              R"({"inputs": [[2, 3, 4, 4]], "out_channels": 2, "kernel": 2, "layout": {"order":
                  "channels_last", "input_channel_gap": 1, "input_row_gap": 2,
                  "output_channel_gap": 3}})"});
}

TEST_P(OneDnn, PassesViewsOfTheInputAndTheWeights) {
  ExpectPass(worker_,
             {R"({"inputs": [[2, 4, 5, 6]], "out_channels": 6, "kernel": [2, 3], "groups": 2,
                  "input_view": {"order": [3, 0, 2, 1], "step": 2},
                  "weight_view": {"order": [2, 1, 0, 3], "step": 3}})",
              R"({"op": "conv_transpose", "inputs": [[1, 4, 5]], "out_channels": 6, "kernel": 2,
                  "groups": 2, "weight_view": {"order": [1, 2, 0], "step": 2}})"});
}

TEST_P(OneDnn, KeepsSpecialValuesInTheirWindows) {
  ExpectPass(worker_,
             {R"({"inputs": [[1, 8, 9, 9]], "out_channels": 8, "kernel": 3, "padding": 1,
                           "data": {"special": ["nan", "inf", "-inf"]}})",
              R"({"inputs": [[1, 2, 19]], "out_channels": 2, "kernel": 2, "then": ["relu6"],
                           "data": {"special": ["nan", "inf"]}})"});
}

TEST_P(OneDnn, RejectsEachInvalidArgumentThatItCanBeGiven) {
  const auto with = [](const std::string& invalid) {
    return R"({"inputs": [[2, 4, 5, 5]], "out_channels": 6, "kernel": 3, "groups": 2, "bias": true,
               "invalid": {)" +
           invalid + "}}";
  };
  for (const char* invalid :
       {R"("stride": 0)", R"("stride": [])", R"("dilation": 0)",
        R"("dilation": 9223372036854775807)", R"("padding": -1)", R"("input_shape": [2, 5, 5, 5])",
        R"("weight_shape": [6, 2, 0, 3])", R"("weight_shape": [6])", R"("bias_shape": [6, 2])"}) {
    EXPECT_EQ(Name(worker_.Check(with(invalid)).verdict), "rejected") << invalid;
  }
  ExpectUnsupported(worker_, with(R"("groups": 0)"), "shape of the weights");
  ExpectUnsupported(worker_, with(R"("stride": [1, 1, 1])"), "no length");
  ExpectUnsupported(worker_, with(R"("weight_shape": [])"), "no dimensions");
}

TEST_P(OneDnn, AStrideBeyondTheInputLeavesTheFirstWindow) {
  const Outcome outcome = worker_.Check(R"({"inputs": [[1, 2, 9]], "out_channels": 2, "kernel": 3,
                                            "padding": 1, "invalid": {"stride": 1000}})");
  EXPECT_EQ(Name(outcome.verdict), "pass") << outcome.reason;
}

TEST_P(OneDnn, TakesTheAutomaticAlgorithmOnThreeThreads) {
  TestWorker worker(GetParam(), "algorithm=auto,threads=3");
  ExpectPass(
      worker,
      {R"({"inputs": [[4, 16, 8, 8]], "out_channels": 16, "kernel": 3})",
       R"({"op": "conv_transpose", "inputs": [[1, 2, 4]], "out_channels": 2, "kernel": 2})"});
}

TEST_P(OneDnn, KeepsItsWeightsAcrossShapes) {
  ExpectPass(worker_,
             {R"({"inputs": [[1, 16, 4, 4], [3, 16, 1, 19], [1, 16, 4, 4]], "out_channels": 16,
                  "kernel": 3, "stride": 2, "padding": "same_upper", "groups": 2})",
              R"({"inputs": [[1, 8, 5], [2, 8, 12]], "out_channels": 8, "kernel": 3,
                  "dtype": "quint8", "runtime_weights": true})"});
}

TEST_P(OneDnn, PassesEachQuantizedType) {
  ExpectPass(worker_,
             {R"({"inputs": [[1, 9, 5, 5]], "out_channels": 7, "kernel": 3, "padding": 1,
                  "bias": true, "dtype": "qint8", "then": ["relu6"], "quantization":
                  {"input_zero_point": -7, "output_zero_point": 11}})",
              R"({"inputs": [[1, 8, 5, 5]], "out_channels": 16, "kernel": 3, "groups": 2,
                  "bias": true, "dtype": "quint8", "output_dtype": "f32", "data": {"mode": "real"},
                  "quantization": {"per_channel": true, "bias_scale": 0.000244140625}})",
              R"({"op": "conv_transpose", "inputs": [[1, 4, 4, 4]], "out_channels": 8, "kernel": 3,
                  "stride": 2, "dtype": "quint8", "output_dtype": "int32",
                  "layout": "channels_last"})"});
}

TEST_P(OneDnn, PassesEachPostOp) {
  ExpectPass(worker_,
             {R"({"inputs": [[2, 8, 4, 4]], "out_channels": 8, "kernel": 3,
                  "layout": "channels_first", "then": ["channel_add", "residual_add", "relu"]})",
              R"({"inputs": [[1, 8, 4, 4]], "out_channels": 8, "kernel": 3, "dtype": "qint8",
                  "then": ["residual_add", {"op": "clamp", "min": -4, "max": 1}]})",
              R"({"inputs": [[1, 8, 6, 6]], "out_channels": 8, "kernel": 1,
                  "layout": "channels_first", "then": ["relu", {"op": "conv", "out_channels": 8,
                  "kernel": 3, "stride": 2, "padding": 1, "groups": 8}]})",
              R"({"inputs": [[1, 1, 1, 1]], "out_channels": 1, "kernel": 1,
                  "then": ["residual_add", {"op": "conv", "out_channels": 1, "kernel": 1}]})"});
}

TEST_P(OneDnn, SaysWhatItCannotExpress) {
  ExpectUnsupported(worker_,
                    R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1, "dtype": "qint16"})",
                    "no int16");
  ExpectUnsupported(
      worker_, R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1, "then": ["batch_norm"]})",
      "not a post-op");
}

TEST_P(OneDnn, OffersEveryOtherImplementationAndRunsTheOneNamed) {
  const Case c = ParseCase(R"({"inputs": [[1, 8, 5, 5]], "out_channels": 8, "kernel": 3})");
  const Variant& variant = worker_.variants()[0];
  const Outcome first = Checker().Check({&c, 1}, variant, worker_.runner(), true)[0];
  EXPECT_THAT(first.alternatives, Contains("impl=ref:any"));
  for (const std::string& setting : first.alternatives) {
    const Outcome other = Checker().CheckOne(c, WithOptions(variant, setting), worker_.runner());
    EXPECT_EQ(other.verdict, Verdict::kPass) << setting;
    EXPECT_THAT(setting, StartsWith("impl=" + other.path.name));
  }
}

TEST_P(OneDnn, ADeclinedCaseHasNoImplementation) {
  const Outcome outcome =
      Worker("impl=none").Check(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1})");
  EXPECT_EQ(outcome.verdict, Verdict::kUnsupported);
  EXPECT_EQ(outcome.path, Path{});
}

TEST_P(OneDnn, ADeconvolutionHasAFamilyOfItsOwn) {
  const auto family = [&](const std::string& op) {
    return worker_
        .Check(R"({"inputs": [[1, 4, 4]], "out_channels": 4, "kernel": 2, "dtype": "quint8",
                   "op": ")" +
               op + "\"}")
        .path.family;
  };
  EXPECT_NE(family("conv"), family("conv_transpose"));
}

TEST_P(OneDnn, PassesEveryLayerOfThreeModels) { ExpectModelLayersPass(worker_); }

TEST_P(OneDnn, JudgesEverySharedCase) {
  TestWorker native(GetParam());
  ExpectSharedCasesAreJudged(native);
}

TEST_P(OneDnn, ProgramsExportedForPassingCasesExitZero) {
  ExpectExportedProgramsPass(
      worker_, {R"({"inputs": [[1, 8, 9, 9], [2, 8, 3, 4]], "out_channels": 16, "kernel": 3,
                    "groups": 2, "bias": true, "dtype": "qint8", "data": {"mode": "real"},
                    "quantization": {"per_channel": true, "input_zero_point": 5,
                    "output_zero_point": -3}, "then": ["channel_add", "residual_add", "relu6"]})",
                R"({"inputs": [[1, 8, 4, 4]], "out_channels": 8, "kernel": 1, "guard": "before",
                    "then": [{"op": "conv", "out_channels": 8, "kernel": 3, "padding": 1,
                    "groups": 8}]})"});
}

// These bugs are in int8 code that oneDNN chooses only if the CPU has AVX-512 VBMI. Neither the cap
// nor the implementation's name shows that choice.
bool IsOutOfThisCpusReach(const Regression& bug) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vbmi")) return false;
#endif
  return bug.name == "int8_single_channel_weights_overread" ||
         bug.name == "single_channel_unit_depth";
}

TEST_P(OneDnn, EachRegressionFailsWhereItWasFound) {
  // The program of a hang spins for ten seconds, so it is left to ci/replay-bugs.
  std::set<Verdict> exported = {Verdict::kHang};
  for (const Regression& bug : LoadRegressions(GetParam())) {
    SCOPED_TRACE(bug.name);
    TestWorker worker(GetParam(), bug.options);
    const Outcome outcome = worker.Check(bug.text);
    EXPECT_EQ(outcome.path.name, bug.implementation);
    if (IsOutOfThisCpusReach(bug)) {
      EXPECT_EQ(Name(outcome.verdict), Name(Verdict::kPass));
      continue;
    }
    EXPECT_TRUE(IsFailure(outcome.verdict)) << Name(outcome.verdict);
    // dnnl.hpp takes seconds to compile, so one program stands for each kind of failure.
    if (!exported.insert(outcome.verdict).second) continue;
    const ShellResult result = worker.RunExported(bug.text);
    EXPECT_THAT(result.output, HasSubstr("implementation: "));
    EXPECT_NE(result.code, 0);
  }
}

TEST_P(OneDnn, ExportsABenchdnnLine) {
  TestWorker worker = Worker("format=plain");
  const Problem problem =
      Fill(ParseCase(R"({"inputs": [[2, 4, 7, 9]], "out_channels": 6, "kernel": [2, 3], "groups": 2,
                    "stride": [1, 2], "dilation": [3, 1], "padding": [0, 1],
                    "then": ["relu", "channel_add"]})"));
  // The output is 7 - 4 + 1 by (9 + 2 - 3) / 2 + 1, and benchdnn counts dilation from 0.
  EXPECT_THAT(worker.runner().Export(worker.variants()[0], problem, {})->notes,
              HasSubstr("--stag=abcd --wtag=abcde --dtag=abcd --attr-scratchpad=user "
                        "--attr-post-ops=relu+add:f32:per_oc:abcd "
                        "g2mb2ic4oc6_ih7oh4kh2sh1dh2ph0_iw9ow5kw3sw2dw0pw1"));
}

#ifdef CONVFUZZ_HAS_ONEDNN3

TEST(OneDnn3, FixesSomeBugsOfVersion2AndKeepsTheRest) {
  const std::set<std::string> fixed = {"dilation_32_bits",
                                       "gemm_binary_offset",
                                       "int8_depthwise_channel_add",
                                       "int8_depthwise_zero_point",
                                       "int8_pointwise_residual_overread",
                                       "reorder_empty_batch",
                                       "two_clips"};
  for (const Regression& bug : LoadRegressions("onednn")) {
    const Verdict verdict = TestWorker("onednn3", bug.options).Check(bug.text).verdict;
    EXPECT_TRUE(fixed.contains(bug.name)
                    ? verdict == Verdict::kPass || verdict == Verdict::kRejected
                    : IsFailure(verdict))
        << bug.name << ": " << Name(verdict);
  }
}

TEST(OneDnn3, PointwiseDeconvolutionIsWrongOnlyWithAvx512) {
  const auto text = SharedCase("measured/onednn3_pointwise_transposed.json");
  CONVFUZZ_NEED_SHARED(text);
  TestWorker worker("onednn3");
  const Case c = ParseCase(*text);
  bool has_avx512 = false;
  bool is_wrong = false;
  for (const Variant& variant : worker.variants()) {
    has_avx512 |= variant.options.contains("avx512");
    is_wrong |= Checker().CheckOne(c, variant, worker.runner()).verdict == Verdict::kWrongValues;
  }
  EXPECT_EQ(is_wrong, has_avx512);
}

#endif

}  // namespace
}  // namespace convfuzz

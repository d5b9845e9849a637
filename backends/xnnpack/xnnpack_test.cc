#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backends/testing/backend_checks.h"
#include "fuzzers/testing/shared_data.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

using testing::Each;
using testing::HasSubstr;

// XNNPACK has f16 only from AVX2 or ARMv8.2 on.
bool HasF16() {
  return !TestWorker("xnnpack", "api=operator")
              .Check(R"({"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1, "dtype": "f16"})")
              .reason.contains("unsupported_hardware");
}

// The second is built only by `ci/build --xnnpack`.
std::vector<std::string> Backends() {
  std::vector<std::string> backends = {"xnnpack"};
  if (CONVFUZZ_HAS_XNNPACK_2026 != 0) backends.emplace_back("xnnpack-2026");
  return backends;
}

std::string YearOf(const std::string& backend) { return backend == "xnnpack" ? "2022" : "2026"; }

class BothApis : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  TestWorker worker_{std::get<0>(GetParam()), "api=" + std::get<1>(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(Xnnpack, BothApis,
                         testing::Combine(testing::ValuesIn(Backends()),
                                          testing::Values("subgraph", "operator")),
                         [](const auto& info) {
                           return std::get<1>(info.param) + YearOf(std::get<0>(info.param));
                         });

class EachRelease : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Xnnpack, EachRelease, testing::ValuesIn(Backends()),
                         [](const auto& info) { return YearOf(info.param); });

// Compiled, and so linted, even where there is nothing to run it on.
class NewerRelease : public EachRelease {};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(NewerRelease);
INSTANTIATE_TEST_SUITE_P(Xnnpack, NewerRelease,
                         testing::ValuesIn(std::vector<std::string>(CONVFUZZ_HAS_XNNPACK_2026,
                                                                    "xnnpack-2026")),
                         [](const auto& info) { return YearOf(info.param); });

TEST_P(BothApis, PassesEachGeometry) {
  ExpectPass(
      worker_,
      {R"({"inputs": [[2, 3, 9]], "out_channels": 5, "kernel": 4, "padding": "same"})",
       R"({"inputs": [[1, 3, 7, 8]], "out_channels": 2, "kernel": 4, "stride": 2,
           "padding": "same_lower"})",
       R"({"inputs": [[1, 6, 7, 9]], "out_channels": 38, "kernel": [2, 3], "stride": [1, 2],
           "dilation": [3, 1], "padding": [[4, 1], [0, 2]], "groups": 2, "bias": true})",
       R"({"inputs": [[1, 5, 6, 6]], "out_channels": 10, "kernel": [3, 2], "groups": 5,
           "bias": true, "then": ["relu6"], "guard": "before"})",
       R"({"inputs": [[1, 5, 6, 6]], "out_channels": 5, "kernel": 3, "groups": 5,
           "weight_layout": "channels_last", "data": {"mode": "real"}})",
       R"({"op": "conv_transpose", "inputs": [[2, 4, 3, 4]], "out_channels": 6, "kernel": [3, 4],
           "stride": [2, 3], "padding": [[1, 0], [0, 2]], "output_padding": [1, 2], "groups": 2,
           "bias": true})"});
}

TEST_P(BothApis, TakesAnEmptyBatch) {
  const Outcome outcome =
      worker_.Check(R"({"inputs": [[0, 2, 4, 4]], "out_channels": 2, "kernel": 3})");
  if (outcome.verdict == Verdict::kPass) return;
  // The catalogue's `empty_batch_output_size`, which only a runtime that infers shapes can have.
  EXPECT_EQ(GetParam(), ParamType("xnnpack-2026", "subgraph"));
  EXPECT_THAT(outcome.reason, HasSubstr("the wrong shape ([0, "));
}

TEST_P(BothApis, PassesEachQuantizedType) {
  ExpectPass(worker_,
             {R"({"inputs": [[1, 9, 5, 5]], "out_channels": 7, "kernel": 3, "padding": 1,
                  "bias": true, "dtype": "qint8", "then": ["relu"], "quantization":
                  {"input_zero_point": -7, "output_zero_point": 11}})",
              R"({"inputs": [[1, 4, 5, 5]], "out_channels": 8, "kernel": 3, "groups": 4,
                  "bias": true, "dtype": "qint8", "quantization": {"per_channel": true},
                  "data": {"mode": "real", "full_range": true}})",
              R"({"op": "conv_transpose", "inputs": [[1, 3, 4, 4]], "out_channels": 5, "kernel": 3,
                  "stride": 2, "dtype": "quint8", "weight_dtype": "quint8",
                  "quantization": {"input_zero_point": 90, "weight_zero_point": 140}})"});
}

TEST_P(BothApis, PassesF16) {
  if (!HasF16()) GTEST_SKIP() << "XNNPACK has no f16 on this CPU";
  ExpectPass(worker_, {R"({"inputs": [[1, 9, 5, 5]], "out_channels": 7, "kernel": 3, "bias": true,
                           "dtype": "f16"})",
                       R"({"op": "conv_transpose", "inputs": [[1, 9, 5]], "out_channels": 3,
                           "kernel": 3, "dtype": "f16", "data": {"mode": "real"}})"});
}

TEST_P(BothApis, SaysWhatItCannotExpress) {
  ExpectUnsupported(worker_, R"({"inputs": [[1, 1, 2, 2, 2]], "out_channels": 1, "kernel": 1})",
                    "no 3-D convolution");
  ExpectUnsupported(worker_,
                    R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1, "dtype": "bf16"})",
                    "bf16");
}

TEST_P(BothApis, IsGivenTheInvalidArgumentsThatItHasAPlaceFor) {
  const auto with = [](const std::string& invalid) {
    return R"({"inputs": [[1, 2, 4, 4]], "out_channels": 2, "kernel": 3, "invalid": )" + invalid +
           "}";
  };
  for (const char* invalid :
       {R"({"kernel": 0})", R"({"stride": [1, 0]})", R"({"dilation": 0})", R"({"groups": 0})"}) {
    const Outcome outcome = worker_.Check(with(invalid));
    EXPECT_EQ(outcome.verdict, Verdict::kRejected) << invalid;
    EXPECT_THAT(outcome.reason, HasSubstr("invalid_parameter")) << invalid;
  }
  ExpectUnsupported(worker_, with(R"({"stride": -1})"), "unsigned");
  ExpectUnsupported(worker_, with(R"({"bias_shape": [3]}, "bias": true)"), "only the window");
}

TEST_P(BothApis, JudgesEverySharedCase) { ExpectSharedCasesAreJudged(worker_); }

TEST_P(EachRelease, OperatorIsSetUpAgainForEachShape) {
  TestWorker worker(GetParam(), "api=operator");
  ExpectPass(worker, {R"({"inputs": [[1, 3, 4, 4], [2, 3, 9, 5], [1, 3, 4, 4]], "out_channels": 4,
                          "kernel": 3, "stride": 2, "padding": "same_upper", "layout": {"order":
                          "channels_last", "input_channel_gap": 3, "output_channel_gap": 1}})"});
}

TEST_P(EachRelease, ALargeCaseRunsOnTwoThreads) {
  TestWorker worker(GetParam(), "api=operator,threads=2");
  const std::string_view large =
      R"({"inputs": [[1, 16, 18, 18]], "out_channels": 32, "kernel": 3})";
  ExpectPass(worker, {large});
  const Problem problem = Fill(ParseCase(large));
  EXPECT_THAT(worker.runner().Export(worker.variants()[0], problem, {})->files[0].content,
              HasSubstr("xnn_run_operator(op, pool)"));
}

TEST_P(EachRelease, SubgraphRunsTheOpsAroundAConvolution) {
  TestWorker worker(GetParam(), "api=subgraph");
  ExpectPass(worker, {R"({"inputs": [[1, 3, 5, 5]], "out_channels": 4, "kernel": 3,
                          "before": [{"op": "pad", "padding": [[1, 2], [0, 1]]}],
                          "then": ["channel_add", "second_consumer", "relu", "residual_add",
                                   {"op": "conv", "out_channels": 2, "kernel": 3}]})",
                      R"({"inputs": [[1, 3, 5]], "out_channels": 4, "kernel": 3, "dtype": "qint8",
                          "then": ["residual_add", "relu"]})"});
}

TEST(Xnnpack, ReturnsZerosForSamePaddingWithALargeStride) {
  const auto text = SharedCase("measured/xnnpack_same_large_stride.json");
  CONVFUZZ_NEED_SHARED(text);
  for (const char* api : {"api=subgraph", "api=operator"}) {
    const Evidence evidence = TestWorker("xnnpack", api).Examine(*text);
    ASSERT_EQ(evidence.outcome.verdict, Verdict::kWrongValues) << api;
    EXPECT_THAT(evidence.mismatch->actual, Each(0)) << api;
  }
}

TEST(Xnnpack, NchwPassesEachOfItsKernelsAndDeclinesTheRest) {
  TestWorker worker("xnnpack", "api=nchw");
  ExpectPass(worker, {R"({"inputs": [[2, 5, 3, 7]], "out_channels": 6, "kernel": 1, "bias": true})",
                      R"({"inputs": [[1, 4, 6, 8]], "out_channels": 4, "kernel": 5, "padding": 2,
                          "groups": 4})",
                      R"({"inputs": [[1, 3, 8, 8]], "out_channels": 6, "kernel": 3, "stride": 2,
                          "padding": 1})"});
  ExpectUnsupported(worker, R"({"inputs": [[1, 2, 4, 4]], "out_channels": 2, "kernel": 2})",
                    "xnn_status_unsupported_parameter");
}

TEST(Xnnpack, EachNchwKernelIsAFamily) {
  TestWorker worker("xnnpack", "api=nchw");
  const auto family = [&](const std::string& rest) {
    return worker.Check(R"({"inputs": [[1, 3, 8, 8]], "out_channels": 3, )" + rest + "}")
        .path.family;
  };
  EXPECT_EQ(family(R"("kernel": 1)"), "convolution2d_nchw/spmm");
  EXPECT_EQ(family(R"("kernel": 3, "padding": 1, "groups": 3)"), "convolution2d_nchw/dwconv2d");
  EXPECT_EQ(family(R"("kernel": 3, "padding": 1, "stride": 2)"), "convolution2d_nchw/conv_hwc2chw");
}

TEST_P(EachRelease, PassesEveryLayerOfThreeModels) {
  TestWorker worker(GetParam());
  ExpectModelLayersPass(worker);
}

TEST_P(EachRelease, ProgramsExportedForPassingCasesExitZero) {
  TestWorker subgraph(GetParam(), "api=subgraph");
  ExpectExportedProgramsPass(
      subgraph, {R"({"inputs": [[1, 3, 15, 15]], "out_channels": 4, "kernel": 3, "bias": true,
                     "dtype": "qint8", "quantization": {"per_channel": true},
                     "before": [{"op": "pad", "padding": 1}], "data": {"mode": "real"},
                     "then": ["second_consumer", "residual_add", "relu"]})"});
  TestWorker op(GetParam(), "api=operator,threads=2");
  ExpectExportedProgramsPass(
      op, {R"({"op": "conv_transpose", "inputs": [[1, 2, 3, 3], [2, 2, 4, 2]], "out_channels": 4,
               "kernel": 3, "stride": 2, "groups": 2, "guard": "before",
               "layout": {"order": "channels_last", "output_channel_gap": 2}})"});
}

TEST(Xnnpack, EachRegressionFailsAndSoDoesItsExportedProgram) {
  for (const Regression& bug : LoadRegressions("xnnpack")) {
    if (bug.implementation.ends_with(":f16") && !HasF16()) continue;
    SCOPED_TRACE(bug.name);
    TestWorker worker("xnnpack", bug.options);
    const Outcome outcome = worker.Check(bug.text);
    EXPECT_TRUE(IsFailure(outcome.verdict)) << Name(outcome.verdict);
    EXPECT_EQ(outcome.path.name, bug.implementation);
    // A compiler error also exits 1, but prints no verdict.
    const ShellResult result = worker.RunExported(bug.text);
    if (result.code <= 128) EXPECT_THAT(result.output, HasSubstr("FAILED: "));
  }
}

TEST_P(NewerRelease, ARuntimeNamesTheOperatorThatItChose) {
  TestWorker worker(GetParam(), "api=subgraph");
  const auto path = [&](const std::string& rest) {
    const Outcome outcome =
        worker.Check(R"({"inputs": [[1, 4, 8, 8]], "out_channels": 4, )" + rest + "}");
    EXPECT_EQ(outcome.verdict, Verdict::kPass) << rest;
    return outcome.path;
  };
  EXPECT_EQ(path(R"("kernel": 3)"), (Path{"convolution_nhwc_f32_igemm", "convolution2d_nhwc"}));
  EXPECT_EQ(path(R"("kernel": 3, "groups": 4)").name, "convolution_nhwc_f32_dwconv");
  EXPECT_EQ(path(R"("kernel": 1)").family, "fully_connected_nc");
  EXPECT_EQ(path(R"("op": "conv_transpose", "kernel": 3, "stride": 2)"),
            (Path{"deconvolution_nhwc_f32_subconv2d", "deconvolution2d_nhwc"}));
}

TEST_P(NewerRelease, PassesWhatTheOlderCannotExpress) {
  TestWorker subgraph(GetParam(), "api=subgraph");
  TestWorker op(GetParam(), "api=operator");
  for (TestWorker* worker : {&subgraph, &op}) {
    ExpectPass(*worker,
               {R"({"inputs": [[1, 3, 4, 4], [2, 3, 9, 5]], "out_channels": 4, "kernel": 3})",
                R"({"op": "conv_transpose", "inputs": [[1, 3, 4, 4]], "out_channels": 5,
                    "kernel": 3, "dtype": "qint8", "quantization": {"per_channel": true}})"});
  }
  ExpectPass(subgraph, {R"({"inputs": [[1, 3, 4, 4]], "out_channels": 4, "kernel": 3,
                            "weight_dtype": "f16"})"});
}

TEST_P(NewerRelease, KeepsTheLaterOpsWhereOnlySomeInputsAreImpossible) {
  TestWorker worker(GetParam(), "api=subgraph");
  ExpectPass(worker, {R"({"inputs": [[1, 2, 9], [1, 2, 1]], "out_channels": 3, "kernel": 2,
                          "then": ["residual_add", "relu"]})",
                      R"({"inputs": [[1, 2, 1], [1, 2, 9]], "out_channels": 3, "kernel": 2,
                          "then": ["relu", {"op": "conv", "out_channels": 2, "kernel": 1}]})"});
}

TEST_P(NewerRelease, FailsOnlyTwoOfTheOldCasesAndThenSoDoesTheExportedProgram) {
  for (const Regression& bug : LoadRegressions("xnnpack")) {
    if (bug.options.contains("api=nchw")) continue;
    SCOPED_TRACE(bug.name);
    TestWorker worker(GetParam(), bug.options);
    if (!IsFailure(worker.Check(bug.text).verdict)) continue;
    EXPECT_THAT(bug.name, testing::AnyOf("bias_scale_ignored", "empty_batch_internal_value"));
    EXPECT_THAT(worker.RunExported(bug.text).output, HasSubstr("FAILED: "));
  }
}

TEST_P(NewerRelease, OffersNchwOnlyWhereItRuns) {
  TestWorker worker(GetParam());
  for (const Variant& variant : worker.variants()) {
    const Case c = ParseCase(R"({"inputs": [[1, 5, 3, 7]], "out_channels": 6, "kernel": 1})");
    EXPECT_EQ(Checker().CheckOne(c, variant, worker.runner()).verdict, Verdict::kPass)
        << variant.options;
  }
}

}  // namespace
}  // namespace convfuzz

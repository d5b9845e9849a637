#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backends/testing/backend_checks.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Mesa's software driver is the same on every machine. Any message from the validation layers
// makes a verdict a harness error.
TestWorker Validated(const std::string& storage) {
  return TestWorker("vulkan", "device=llvmpipe,validate=1,storage=" + storage);
}

class BothStorages : public testing::TestWithParam<const char*> {
 protected:
  TestWorker worker_ = Validated(GetParam());
};
INSTANTIATE_TEST_SUITE_P(Vulkan, BothStorages, testing::Values("buffer", "texture"),
                         [](const auto& info) { return info.param; });

TEST_P(BothStorages, PassesEachGeometry) {
  ExpectPass(
      worker_,
      {R"({"inputs": [[2, 3, 9], [1, 3, 70]], "out_channels": 5, "kernel": 4, "padding": "same"})",
       R"({"inputs": [[1, 6, 7, 9]], "out_channels": 14, "kernel": [2, 3], "stride": [1, 2],
           "dilation": [3, 1], "padding": [[4, 1], [0, 2]], "groups": 2, "bias": true})",
       R"({"inputs": [[2, 5, 4, 5, 6]], "out_channels": 10, "kernel": [3, 1, 2], "stride": 2,
           "groups": 5, "padding": "same_lower", "data": {"mode": "real"}})",
       R"({"op": "conv_transpose", "inputs": [[2, 6, 3, 4]], "out_channels": 10, "kernel": [3, 4],
           "stride": [2, 3], "padding": [[1, 0], [0, 2]], "output_padding": [1, 2], "groups": 2})",
       R"({"inputs": [[1, 3, 4, 4]], "out_channels": 5, "kernel": 3,
           "then": ["batch_norm", "channel_add", "residual_add", "relu6"]})"});
}

// Trying all 32^2 taps at each of 6 * 220^2 outputs would be a hang, for only 55,296 products.
TEST_P(BothStorages, ATransposedConvolutionVisitsOnlyTheTapsThatMeetAnInput) {
  ExpectPass(worker_,
             {R"({"op": "conv_transpose", "inputs": [[1, 6, 3, 3]], "out_channels": 6, "kernel": 32,
                  "dilation": 7, "groups": 6})",
              R"({"op": "conv_transpose", "inputs": [[1, 2, 3, 4, 5]], "out_channels": 3,
                  "kernel": [2, 7, 5], "stride": [5, 6, 4], "dilation": [1, 4, 3], "padding": 1})"});
}

TEST_P(BothStorages, PassesEachCombinationOfTypes) {
  for (const std::string types : {
           R"("f16")",
           R"("f16", "output_dtype": "f32")",
           R"("qint8", "quantization": {"per_channel": true, "input_zero_point": -9})",
           R"("qint8", "output_dtype": "f32")",
           R"("qint8", "output_dtype": "int32")",
           R"("quint8", "then": ["residual_add", "relu"])",
           R"("quint8", "output_dtype": "f32")",
           R"("quint8", "output_dtype": "int32")",
           R"("quint8", "weight_dtype": "quint8", "quantization": {"weight_zero_point": 140})",
       }) {
    ExpectPass(worker_, {R"({"inputs": [[1, 5, 4, 4]], "out_channels": 6, "kernel": 3, "padding": 1,
                             "bias": true, "dtype": )" +
                         types + "}"});
  }
}

TEST_P(BothStorages, IsRightUpToTheDriversLoopLimitAndUnsupportedPastIt) {
  // A tap costs 3 of the 65,535 iterations. These have 21,842 and 21,845.
  ExpectPass(worker_,
             {R"({"inputs": [[1, 1, 134, 163]], "out_channels": 1, "kernel": [134, 163]})"});
  ExpectUnsupported(worker_,
                    R"({"inputs": [[1, 1, 85, 257]], "out_channels": 1, "kernel": [85, 257]})",
                    "65,535 iterations");
}

TEST_P(BothStorages, AProgramExportedForAPassingCaseExitsZero) {
  ExpectExportedProgramsPass(
      worker_, {R"({"inputs": [[1, 5, 4, 4], [2, 5, 3, 6]], "out_channels": 6, "kernel": 3,
                    "bias": true, "dtype": "f16", "then": ["residual_add", "relu"]})"});
}

TEST(Vulkan, BuffersTakeAnyLayoutAndAnEmptyBatch) {
  TestWorker worker = Validated("buffer");
  ExpectPass(worker, {R"({"inputs": [[2, 3, 4, 4], [0, 3, 4, 4]], "out_channels": 2, "kernel": 2,
                          "weight_layout": "channels_last", "runtime_weights": true, "layout":
                          {"order": "channels_last", "input_channel_gap": 1, "input_row_gap": 2,
                          "output_channel_gap": 3}})"});
}

TEST(Vulkan, AnImageBeyondTheDevicesLargestIsUnsupported) {
  TestWorker worker = Validated("texture");
  // The driver's limit is 16,384, and a side is always odd.
  ExpectPass(worker, {R"({"inputs": [[1, 1, 16383]], "out_channels": 1, "kernel": 1})"});
  ExpectUnsupported(worker, R"({"inputs": [[1, 1, 16384]], "out_channels": 1, "kernel": 1})",
                    "maxImageDimension2D");
}

TEST(Vulkan, PassesEveryLayerOfThreeModels) {
  TestWorker worker = Validated("texture");
  ExpectModelLayersPass(worker);
}

TEST(Vulkan, JudgesEverySharedCase) {
  TestWorker worker = Validated("texture");
  ExpectSharedCasesAreJudged(worker);
}

// The driver has shown no bug, so the program is given another right answer instead.
TEST(Vulkan, AnExportedProgramFailsIfTheOutputDiffers) {
  TestWorker worker = Validated("buffer");
  const Problem problem = Fill(ParseCase(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 2,
                    "tensors": {"weight": [2, 3], "inputs": [[5, 7]]}})"));
  const Reproducer reproducer =
      worker.runner()
          .Export(worker.variants()[0], problem, {{{DType::kF32, {1, 1, 1}, {32}}}})
          .value();
  const ScratchFolder folder;
  for (const auto& [name, content] : reproducer.files) WriteFile(folder.path() / name, content);
  const ShellResult result = RunShell(folder.path(), reproducer.command);
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.output, HasSubstr("expected 32 to 32, actual 31"));
}

TEST(Vulkan, AnUnknownDeviceIsAnErrorThatListsTheDevices) {
  EXPECT_THAT([] { TestWorker("vulkan", "device=abacus"); },
              ThrowsMessage<HarnessError>(testing::AllOf(HasSubstr("no device matches \"abacus\""),
                                                         HasSubstr("llvmpipe"))));
}

}  // namespace
}  // namespace convfuzz

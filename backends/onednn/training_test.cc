#include <gmock/gmock.h>

#include "backends/onednn/onednn_fixture.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/worker/selection.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsSupersetOf;

TEST_P(OneDnn, PassesEachSubsetOfGradients) {
  ExpectPass(
      worker_,
      {R"({"inputs": [[2, 8, 6, 7], [1, 8, 4, 4]], "out_channels": 16, "kernel": [2, 3],
                  "padding": 1, "bias": true, "gradients": ["bias", "input", "weight"]})",
       R"({"inputs": [[2, 3, 9]], "out_channels": 5, "kernel": 3, "stride": 2, "dilation": 2,
                  "bias": true, "gradients": ["bias"]})",
       R"({"inputs": [[1, 4, 3, 4, 5]], "out_channels": 2, "kernel": 2, "gradients": ["input"],
                  "data": "real"})",
       R"({"op": "conv_transpose", "inputs": [[2, 4, 3, 4]], "out_channels": 6, "kernel": [3, 2],
                  "stride": 2, "output_padding": 1, "groups": 2, "bias": true,
                  "gradients": ["input", "weight", "bias"]})",
       R"({"inputs": [[1, 2, 2]], "out_channels": 2, "kernel": 5, "gradients": ["weight"]})"});
}

TEST_P(OneDnn, PassesGradientsThroughAddsAndActivations) {
  ExpectPass(worker_,
             {R"({"inputs": [[2, 8, 5]], "out_channels": 8, "kernel": 3, "layout": "channels_first",
                  "then": ["channel_add", "residual_add", "leaky_relu", "relu6"],
                  "gradients": ["input", "weight"]})",
              R"({"inputs": [[1, 2, 5]], "out_channels": 3, "kernel": 2,
                  "then": ["hardswish", "sigmoid"], "gradients": ["input"]})"});
  ExpectUnsupported(worker_, R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 1,
                                 "then": ["relu", "channel_add"], "gradients": ["input"]})",
                    "in training");
}

TEST_P(OneDnn, PassesAPermutedAndStridedOutputGradient) {
  ExpectPass(worker_, {R"({"inputs": [[2, 3, 5, 4]], "out_channels": 4, "kernel": 2,
                           "output_gradient_view": {"order": [2, 0, 3, 1], "step": 2},
                           "gradients": ["input", "weight"]})"});
}

TEST_P(OneDnn, OffersTheImplementationsOfEachPassAndNamesThemInThePath) {
  const Case c = ParseCase(R"({"inputs": [[1, 8, 5, 5]], "out_channels": 8, "kernel": 3,
                               "gradients": ["input", "weight"]})");
  const Variant& variant = worker_.variants()[0];
  const Outcome first = Checker().Check({&c, 1}, variant, worker_.runner(), true)[0];
  EXPECT_THAT(first.alternatives, IsSupersetOf({"impl=ref:any", "impl=backward_data:ref:any",
                                                "impl=backward_weights:ref:any"}));
  const Outcome other = Checker().CheckOne(c, WithOptions(variant, "impl=backward_weights:ref:any"),
                                           worker_.runner());
  EXPECT_EQ(other.verdict, Verdict::kPass);
  EXPECT_THAT(other.path.name,
              AllOf(HasSubstr(" backward_data:"), HasSubstr(" backward_weights:ref:any")));
  EXPECT_EQ(other.path.family, first.path.family);
}

TEST_P(OneDnn, AProgramExportedForGradientsExitsZero) {
  ExpectExportedProgramsPass(
      worker_,
      {R"({"op": "conv_transpose", "inputs": [[2, 4, 3, 4], [1, 4, 2, 2]], "out_channels": 6,
                    "kernel": 2, "groups": 2, "bias": true, "then": ["residual_add", "relu6"],
                    "output_gradient_view": {"order": [3, 2, 1, 0]},
                    "gradients": ["input", "weight", "bias"]})"});
}

TEST_P(OneDnn, ExportsABenchdnnLineForEachPass) {
  const Problem problem = Fill(ParseCase(R"({"inputs": [[2, 4, 7]], "out_channels": 6, "kernel": 3,
                                             "bias": true, "gradients": ["input", "bias"]})"));
  EXPECT_THAT(worker_.runner().Export(worker_.variants()[0], problem, {})->notes,
              AllOf(HasSubstr("--conv --dir=BWD_D "), HasSubstr("--conv --dir=BWD_WB ")));
}

}  // namespace
}  // namespace convfuzz

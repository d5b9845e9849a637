#include "harness/import/benchdnn.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/case/error.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

void ExpectCase(std::string_view list, const std::string& keys, const ImportOptions& options = {}) {
  const Imported imported = ImportBenchdnn(list, options);
  ASSERT_EQ(imported.layers.size(), 1) << list;
  ASSERT_TRUE(imported.layers[0].conv) << imported.layers[0].conv.error();
  EXPECT_EQ(FormatCase(*imported.layers[0].conv), FormatCase(ParseCase("{" + keys + "}")));
}

TEST(Benchdnn, DefaultsToABatchOfTwoWithBias) {
  ExpectCase("ic3oc4iw9kw2",
             R"("inputs": [[2,3,9]], "out_channels": 4, "kernel": 2, "bias": true)");
}

TEST(Benchdnn, LoneHeightIsASquareAndLoneDepthACube) {
  ExpectCase("g2mb1ic4oc6ih9kh3sh2ph1dh1", R"("inputs": [[1,4,9,9]], "out_channels": 6, "groups": 2,
      "kernel": 3, "stride": 2, "dilation": 2, "padding": 1, "bias": true)");
  ExpectCase("ic1oc1_id5kd2", R"("inputs": [[2,1,5,5,5]], "out_channels": 1, "kernel": 2,
      "bias": true)");
}

TEST(Benchdnn, PaddingFollowsFromTheOutputSize) {
  // 8 outputs of a kernel of 4 need 3 more columns, and the odd one goes last.
  ExpectCase("ic1oc1iw8ow8kw4", R"("inputs": [[2,1,8]], "out_channels": 1, "kernel": 4,
      "padding": [[1,2]], "bias": true)");
  // The last column is unread, which benchdnn says with an end padding of -1.
  ExpectCase("ic1oc1iw8ow4kw1sw2", R"("inputs": [[2,1,8]], "out_channels": 1, "kernel": 1,
      "stride": 2, "bias": true)");
}

TEST(Benchdnn, LongerDeconvolutionOutputIsOutputPadding) {
  const std::string keys = R"("op": "conv_transpose", "inputs": [[2,2,28]], "out_channels": 3,
      "kernel": 1, "stride": 2, "output_padding": 1, "bias": true)";
  ExpectCase("--deconv ic2iw28oc3ow56kw1sw2pw0", keys);
  ExpectCase("ic2iw28oc3ow56kw1sw2pw0", keys, {.op = Op::kConvTranspose});
}

TEST(Benchdnn, OptionsApplyUntilReset) {
  ExpectCase("--conv --mb=5 --dir=FWD_I --dt=u8:s8:f32 ic1oc1iw1kw1", R"("inputs": [[5,1,1]],
      "out_channels": 1, "kernel": 1, "dtype": "quint8", "output_dtype": "f32")");
  ExpectCase("--mb=5 --dt=bf16 --reset mb3ic1oc1iw1kw1",
             R"("inputs": [[3,1,1]], "out_channels": 1, "kernel": 1, "bias": true)");
  ExpectCase("--mb=5 mb3ic1oc1iw1kw1",
             R"("inputs": [[7,1,1]], "out_channels": 1, "kernel": 1, "bias": true)", {.batch = 7});
}

TEST(Benchdnn, ReadsWindowsTextCommentsAndContinuedLines) {
  const Imported imported = ImportBenchdnn(
      "\xef\xbb\xbf# ic9\r\n--attr-post-ops=, \\\r\n  relu\r\nic1oc1iw1kw1n\"a b\" # c\r\n", {});
  ASSERT_EQ(imported.layers.size(), 1);
  EXPECT_EQ(imported.layers[0].name, "a b");
  EXPECT_EQ(imported.layers[0].place, "line 4");
  EXPECT_THAT(imported.notes, ElementsAre(HasSubstr("--attr-post-ops")));
}

TEST(Benchdnn, SaysWhyALayerIsSkipped) {
  for (const auto& [list, reason] : std::map<std::string, std::string>{
           {"ic1oc1iw9ow2kw1pw0", "negative padding"},
           {"mb4096ic64oc64ih224kh1", "fits with --batch 1"},
           {"mb16777216ic16777216oc16777216id16777216kd16777216dd16777216od16777216", "dilation"},
           {"--dt=f64 ic1oc1iw1kw1", "f64"},
           {"--batch=shapes_basic", "shapes_basic"}}) {
    const LayerCase conv = ImportBenchdnn(list, {}).layers.at(0).conv;
    ASSERT_FALSE(conv) << list;
    EXPECT_THAT(conv.error(), HasSubstr(reason));
  }
}

TEST(Benchdnn, BadInputNamesTheLineAndTheKey) {
  for (const auto& [line, message] :
       std::map<std::string, std::string>{{"ic1oc1iw4", "kw is missing"},
                                          {"ic1oc1iw4kw", "kw needs a number"},
                                          {"ic99999999999999999999oc1iw4kw1", "ic needs a number"},
                                          {"ic1oc1iw4kw1sw0", "sw is missing or 0"},
                                          {"ic1oc1iw4kw9", "ow comes out below 1"},
                                          {"g3ic4oc6iw4kw1", "g is 3"},
                                          {"ic1ic2oc1iw4kw1", "ic is given twice"},
                                          {"ic1oc1id2kd1ih2kh1", "both ih and iw"},
                                          {"ic1oc1iw4kw1n\"cut", "closing quote"},
                                          {"ic1oc1iw4kw1zz2", "\"zz2\""},
                                          {"--mb=x", "--mb needs"},
                                          {"--pool", "drivers"}}) {
    const auto import = [&] { ImportBenchdnn("\n" + line, {}); };
    EXPECT_THAT(import,
                ThrowsMessage<InputError>(testing::AllOf(HasSubstr("line 2"), HasSubstr(message))));
  }
}

}  // namespace
}  // namespace convfuzz

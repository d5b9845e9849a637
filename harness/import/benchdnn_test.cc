#include "harness/import/benchdnn.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/system/error.h"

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
      "out_channels": 1, "kernel": 1, "dtype": "quint8", "output_dtype": "f32", "quantization":
      {"per_channel": false, "input_zero_point": 0, "weight_zero_point": 0})");
  ExpectCase("--mb=5 --dt=bf16 --reset mb3ic1oc1iw1kw1",
             R"("inputs": [[3,1,1]], "out_channels": 1, "kernel": 1, "bias": true)");
  ExpectCase("--mb=5 mb3ic1oc1iw1kw1",
             R"("inputs": [[7,1,1]], "out_channels": 1, "kernel": 1, "bias": true)", {.batch = 7});
}

// The options apply to one grouped convolution, whose output is 2x6x4x3.
LayerCase Under(const std::string& options, bool bare = false) {
  const Imported imported = ImportBenchdnn(options + " g2ic4oc6ih6kh3iw5kw3", {.bare = bare});
  EXPECT_EQ(imported.layers.size(), 1) << options;
  return imported.layers.at(0).conv;
}

void ExpectUnder(const std::string& options, const std::string& keys) {
  SCOPED_TRACE(options);
  ExpectCase("--dir=FWD_I " + options + " g2ic4oc6ih6kh3iw5kw3",
             R"("inputs": [[2,4,6,5]], "out_channels": 6, "kernel": 3, "groups": 2, )" + keys);
}

TEST(Benchdnn, TheDirectionOrTheBiasTypeGivesABias) {
  for (const auto& [options, bias] :
       std::map<std::string, bool>{{"--dir=fwd_b", true},
                                   {"--dir=Fwd_D", false},
                                   {"--dir=FWD_I --dir=", true},
                                   {"--dir=FWD_I --bia-dt=f32", true},
                                   {"--bia-dt=bf16 --dir=FWD_D", true},
                                   {"--dir=FWD_I --bia-dt=undef", false},
                                   {"--bia-dt=undef", true},
                                   {"--bia-dt=f32 --reset --dir=FWD_I", false}}) {
    EXPECT_EQ(Under(options).value().bias, bias) << options;
  }
  EXPECT_THAT(ImportBenchdnn("--dt=bf16 ic1oc1iw1kw1", {}).notes,
              ElementsAre(HasSubstr("a bias of f32 became bf16")));
}

TEST(Benchdnn, AConfigurationNamesTheTypes) {
  ExpectUnder("--cfg=u8s8u8", R"("dtype": "quint8", "quantization": {"per_channel": false,
      "input_zero_point": 0, "weight_zero_point": 0, "output_zero_point": 0})");
  ExpectUnder("--cfg=BF16bf16f32", R"("dtype": "bf16", "output_dtype": "f32")");
  ExpectUnder("--dt=f16 --cfg=f32_wino", R"("dtype": "f32")");
}

TEST(Benchdnn, ListsOfValuesGiveEveryCombination) {
  std::vector<std::string> seen;
  for (const Layer& layer :
       ImportBenchdnn("--dir=FWD_B,FWD_I --dt=f32,f16 --attr-post-ops=,relu ic1oc1iw1kw1", {})
           .layers) {
    const Case& c = layer.conv.value();
    seen.push_back(std::string(Name(c.dtype)) + (c.bias ? "b" : "") + (c.then.empty() ? "" : "r"));
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre("f32", "f32b", "f32r", "f32br", "f16", "f16b",
                                                  "f16r", "f16br"));
}

TEST(Benchdnn, TagsAndStridesAreLayouts) {
  ExpectUnder("--stag=axb --dtag=nhwc --wtag=gohwi",
              R"("layout": "channels_last", "weight_layout": "channels_last")");
  ExpectUnder("--stag=nchw --dtag=abcd --wtag=abx",
              R"("layout": "channels_first", "weight_layout": "channels_first")");
  ExpectUnder("--strides=210x1x35x5::96x1x24x8", R"("layout": {"order": "channels_last",
      "input_channel_gap": 1, "input_row_gap": 2, "output_channel_gap": 2})");
  for (const std::string tags :
       {"--stag=aBx16b --dtag=aBx16b", "--stag=abx --dtag=axb", "--wtag=hwio"}) {
    const Imported imported = ImportBenchdnn(tags + " ic4oc6ih6kh3", {});
    EXPECT_FALSE(imported.layers[0].conv.value().layout || imported.layers[0].conv->weight_layout);
    EXPECT_THAT(imported.notes, ElementsAre(HasSubstr("the backend's layout")));
  }
}

TEST(Benchdnn, AttributesAreQuantizationAndSteps) {
  const std::string quantized = R"("dtype": "qint8", "quantization": {"per_channel": true,
      "input_zero_point": -2, "weight_zero_point": 0, "output_zero_point": 3})";
  ExpectUnder(
      "--dt=s8 --attr-scales=src:common:0.5+wei:per_oc --attr-zero-points=src:common:-2+dst:0:3",
      quantized);
  ExpectUnder("--cfg=s8s8s8 --attr-oscale=per_oc:2* --attr-zero-points=src:common:-2*+dst:common:3",
              quantized);
  ExpectUnder(
      "--attr-scratchpad=user --attr-fpmath=strict "
      "--attr-post-ops=SUM+add:f32:per_oc+add:f32:15+clip_v2:-1:2.5+clip:0:6",
      R"("then": ["residual_add", "channel_add", "residual_add", {"op": "clamp", "min": -1, "max": 2.5}, "relu6"])");
  ExpectUnder("--attr-post-ops='sum;relu'", R"("then": ["residual_add", "relu"])");
  ExpectUnder("--dir=FWD_B --attr-post-ops=dw:k3s2p1", R"("bias": true, "then": [{"op": "conv",
      "out_channels": 6, "groups": 6, "kernel": 3, "stride": 2, "padding": 1}, "channel_add"])");
}

TEST(Benchdnn, WhatNoCaseCanSayIsSkippedUnlessBare) {
  for (const auto& [options, reason] : std::map<std::string, std::string>{
           {"--dir=BWD_WB", "backward"},
           {"--attr-post-ops=gelu_erf", "gelu_erf"},
           {"--attr-post-ops=relu:-0.1", "relu:-0.1"},
           {"--attr-post-ops=sum:0.5", "sum:0.5"},
           {"--attr-post-ops=add:f32", "add:f32"},
           {"--attr-post-ops=mul:f32:per_oc", "mul:f32"},
           {"--attr-post-ops=dw:k3s1p0", "dw:k3s1p0"},
           {"--attr-scales=dst:common:2", "float weights"},
           {"--attr-fpmath=tf32", "attr-fpmath=tf32"},
           {"--dt=s8 --attr-scales=wei:1", "scales wei:1"},
           {"--dt=s8 --attr-zero-points=src:per_dim_1", "src:per_dim_1"},
           {"--strides=1000x1x20x4::", "strides 1000x1x20x4"},
           {"--novel=1", "novel=1"}}) {
    ASSERT_FALSE(Under(options)) << options;
    EXPECT_THAT(Under(options).error(), testing::AllOf(HasSubstr(reason), HasSubstr("--bare")));
    EXPECT_THAT(Under(options, true).value().then, testing::IsEmpty());
  }
}

TEST(Benchdnn, ReadsWindowsTextCommentsAndContinuedLines) {
  const Imported imported = ImportBenchdnn(
      "\xef\xbb\xbf# ic9\r\n--skip-impl=x, \\\r\n  ref\r\nic1oc1iw1kw1n\"a b\" # c\r\n", {});
  ASSERT_EQ(imported.layers.size(), 1);
  EXPECT_EQ(imported.layers[0].name, "a b");
  EXPECT_EQ(imported.layers[0].place, "line 4");
  EXPECT_THAT(imported.notes, ElementsAre(HasSubstr("--skip-impl")));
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
                                          {"--dir=FWD", "--dir needs"},
                                          {"--dt=u8:s8", "one type or three"},
                                          {"-dt=u8", "two dashes"},
                                          {"--attr-post-ops=relu:x ic1oc1iw4kw1", "\"x\" stands"},
                                          {"--pool", "drivers"}}) {
    const auto import = [&] { ImportBenchdnn("\n" + line, {}); };
    EXPECT_THAT(import,
                ThrowsMessage<InputError>(testing::AllOf(HasSubstr("line 2"), HasSubstr(message))));
  }
}

}  // namespace
}  // namespace convfuzz

#include "harness/import/onednn_log.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

const std::string kLogged =
    "cpu,convolution,jit:avx2,forward_training,src_f32::blocked:acdb:f0 "
    "wei_f32:p:blocked:Acdb8a:f0 "
    "bia_f32::blocked:a:f0 dst_f32::blocked:acdb:f0,,alg:convolution_direct,"
    "mb2_ic3oc4_ih7oh7kh3sh1dh0ph1_iw5ow5kw3sw1dw0pw1";

// Each layer's case, or why it is skipped.
std::vector<std::string> LayersOfLog(const std::string& text) {
  EXPECT_TRUE(IsOnednnLog(text));
  std::vector<std::string> layers;
  for (const Layer& layer : ImportOnednnLog(text, {}).layers) {
    layers.push_back(layer.conv ? FormatCase(*layer.conv)
                                : layer.place + ": " + layer.conv.error());
  }
  return layers;
}

std::string Spelling(const std::string& keys) { return FormatCase(ParseCase("{" + keys + "}")); }

// The logs are those of the workers on oneDNN 2.6.3 and 3.13.4, given these cases. Version 2 does
// not print strides.
TEST(OnednnLog, GivesBackTheCasesThatMadeIt) {
  for (const std::string version : {"2", "3"}) {
    const std::string gaps = R"({"order": "channels_last", "input_channel_gap": 1,
        "input_row_gap": 2, "output_channel_gap": 3})";
    const std::string log = ReadFile(
        CONVFUZZ_SOURCE_DIR "/fuzzers/parsers/seeds/onednn_log/version" + version, 1 << 20);
    EXPECT_THAT(
        LayersOfLog(log),
        testing::ElementsAre(
            Spelling(R"("inputs": [[1,16,8,8]], "out_channels": 16, "kernel": 1,
            "weight_layout": "channels_first", "then": [{"op": "conv", "out_channels": 16,
            "groups": 16, "kernel": 3, "stride": 2, "padding": 1}])"),
            Spelling(R"("inputs": [[2,16,7,7]], "out_channels": 16, "kernel": 3, "padding": 1,
            "layout": "channels_last", "weight_layout": "channels_last",
            "then": ["residual_add", "channel_add", "relu6"])"),
            Spelling(R"("inputs": [[2,3,4,4]], "out_channels": 2, "kernel": 2, "layout": )" +
                     (version == "3" ? gaps : R"("channels_last")")),
            Spelling(R"("inputs": [[1,8,12]], "out_channels": 4, "kernel": 3, "bias": true,
            "dtype": "quint8", "output_dtype": "qint8", "quantization": {"per_channel": true,
            "input_zero_point": 128, "weight_zero_point": 0, "output_zero_point": 0},
            "layout": "channels_first", "weight_layout": "channels_first", "then": ["relu"])"),
            Spelling(R"("inputs": [[2,4,9,8]], "out_channels": 6, "kernel": [3,2], "stride": [2,1],
            "dilation": [1,2], "padding": [[1,1],[0,3]], "groups": 2, "bias": true,
            "layout": "channels_first", "weight_layout": "channels_first")"),
            Spelling(
                R"("op": "conv_transpose", "inputs": [[1,3,4,4,5]], "out_channels": 2, "kernel": 2,
            "stride": 2, "output_padding": 1, "layout": "channels_first",
            "weight_layout": "channels_first")")))
        << version;
  }
}

TEST(OnednnLog, FindsAConvolutionAfterAnyPrefix) {
  const std::string expected = Spelling(R"("inputs": [[2,3,7,5]], "out_channels": 4, "kernel": 3,
      "padding": 1, "bias": true, "layout": "channels_last")");
  std::string all;
  for (const char* prefix :
       {"dnnl_verbose,exec,", "dnnl_verbose,create,", "onednn_verbose,16.25,create:cache_hit,",
        "onednn_verbose,primitive,exec,",
        "[rank 0] step 1, loss 2\ronednn_verbose,v1,16.25,primitive,exec,"}) {
    const std::string line = prefix + kLogged + ",0.5\r\n";
    EXPECT_THAT(LayersOfLog(line), testing::ElementsAre(expected)) << prefix;
    all += line;
  }
  EXPECT_THAT(LayersOfLog(all), testing::ElementsAre(expected));
}

TEST(OnednnLog, ReadsTheAttributesAndTheRankOfEarlyReleases) {
  EXPECT_THAT(LayersOfLog("dnnl_verbose,exec,cpu,convolution,ref:any,forward_inference,"
                          "src_u8::blocked:acb:f0 wei_s8::blocked:abcd:f0 dst_u8::blocked:acb:f0,"
                          "scratchpad_mode:user;oscale:2;zero_points:'src:0:5_dst:0:9';"
                          "post_ops:'sum:0.5;eltwise_bounded_relu:6;';,alg:convolution_direct,"
                          "mb1_g2ic4oc4_ih1oh1kh1sh1dh0ph0_iw5ow3kw3sw1dw0pw0,1"),
              testing::ElementsAre(Spelling(R"("inputs": [[1,4,5]], "out_channels": 4, "kernel": 3,
          "groups": 2, "dtype": "quint8", "quantization": {"per_channel": true,
          "input_zero_point": 5, "weight_zero_point": 0, "output_zero_point": 9},
          "layout": "channels_last", "weight_layout": "channels_first",
          "then": ["residual_add", "relu6"])")));
}

TEST(OnednnLog, PassesOverWhatTheProgramDidNotAskFor) {
  EXPECT_THAT(LayersOfLog("onednn_verbose,v1,primitive,create_nested:cache_miss," + kLogged +
                          ",1\n"
                          "onednn_verbose,v1,primitive,create:dispatch,convolution," +
                          kLogged + ",unsupported isa\n"),
              testing::IsEmpty());
  EXPECT_FALSE(IsOnednnLog("# From dnnl_verbose,exec," + kLogged + ",1\nic1oc1iw1kw1"));
}

TEST(OnednnLog, ABackwardOrBrokenLineIsSkippedAndTheRestIsKept) {
  std::string backward = kLogged;
  backward.replace(backward.find("forward_training"), 16, "backward_data");
  const std::string start = "dnnl_verbose,exec,";
  EXPECT_THAT(
      LayersOfLog(start + backward + ",1\n" + start + kLogged.substr(0, 40) + start + kLogged +
                  ",1\n" + start + kLogged + "oops,1\n" + start + kLogged),
      testing::ElementsAre(testing::StartsWith("line 1: it is a backward pass"),
                           "line 2: the line cannot be read: it is cut short",
                           testing::StartsWith("{"), testing::ContainsRegex("line 3: .*oops"),
                           "line 4: the line cannot be read: it is cut short"));
}

}  // namespace
}  // namespace convfuzz

#include "harness/import/onnx.h"

#include <gmock/gmock.h>
#include <onnx/defs/parser.h>

#include "harness/case/case_file.h"
#include "harness/case/error.h"

namespace convfuzz {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

// `graph` is in ONNX's text syntax.
onnx::ModelProto Model(const std::string& graph) {
  const std::string text =
      R"(<ir_version: 8, opset_import: ["" : 15, "com.microsoft" : 1]> g )" + graph;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

Imported Import(const std::string& graph, const ImportOptions& options = {}) {
  return ImportOnnx(Model(graph).SerializeAsString(), options);
}

void ExpectLast(const Imported& imported, const std::string& keys) {
  ASSERT_FALSE(imported.layers.empty());
  const LayerCase& conv = imported.layers.back().conv;
  ASSERT_TRUE(conv) << conv.error();
  EXPECT_EQ(FormatCase(*conv), FormatCase(ParseCase("{" + keys + "}")));
}

TEST(Onnx, InfersShapesThroughEarlierNodes) {
  ExpectLast(Import(R"((float[1,4,16,12] x, float[6,2,3,2] w, float[6] b) => (float[N,C,H,W] y) {
      p = MaxPool<kernel_shape = [2,2], strides = [2,2]>(x)
      y = Conv<group = 2, pads = [1,0,2,3], strides = [2,1], dilations = [1,2]>(p, w, b) })"),
             R"("inputs": [[1,4,8,6]], "out_channels": 6, "kernel": [3,2], "stride": [2,1],
      "dilation": [1,2], "padding": [[1,2],[0,3]], "groups": 2, "bias": true)");
}

TEST(Onnx, KeepsAutoPadAsSpelled) {
  ExpectLast(Import(R"((float16[1,1,5] x, float16[1,1,2] w) => (float16[N,C,W] y) {
      y = Conv<auto_pad = "SAME_LOWER">(x, w) })"),
             R"("inputs": [[1,1,5]], "out_channels": 1, "kernel": 2, "padding": "same_lower",
      "dtype": "f16")");
}

TEST(Onnx, OutputShapeBecomesPaddingOrOutputPadding) {
  // Uncropped, the output is 9 by 7.
  ExpectLast(Import(R"((float[1,2,3,3] x, float[2,3,3,3] w) => (float[N,C,H,W] y) {
      y = ConvTranspose<group = 2, strides = [3,2], output_shape = [10,6]>(x, w) })"),
             R"("op": "conv_transpose", "inputs": [[1,2,3,3]], "out_channels": 6, "kernel": 3,
      "stride": [3,2], "padding": [[0,0],[1,0]], "output_padding": [1,0], "groups": 2)");
}

TEST(Onnx, DynamicDimensionsTakeTheOptionOrTheDefault) {
  const std::string graph =
      "(float[N,1,H,?] x, float[1,1,1,1] w) => (float[N,C,H,W] y) { y = Conv(x, w) }";
  const Imported by_default = Import(graph);
  ExpectLast(by_default, R"("inputs": [[1,1,224,224]], "out_channels": 1, "kernel": 1)");
  EXPECT_THAT(by_default.notes, Contains(HasSubstr("--dim H=N")));
  ExpectLast(Import(graph, {.dims = {{"N", 3}, {"H", 5}, {"x:3", 7}}}),
             R"("inputs": [[3,1,5,7]], "out_channels": 1, "kernel": 1)");
  const auto misnamed = [&] { Import(graph, {.dims = {{"height", 5}}}); };
  EXPECT_THAT(misnamed, ThrowsMessage<InputError>(HasSubstr("[H, N, x:3]")));
}

TEST(Onnx, ExternalWeightsNeedNotExist) {
  onnx::ModelProto model = Model("(float[1,2,5] x) => (float[N,C,W] y) { y = Conv(x, w) }");
  onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
  weight.set_name("w");
  weight.set_data_type(onnx::TensorProto::FLOAT);
  for (const int size : {4, 2, 3}) weight.add_dims(size);
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value("absent.bin");
  ExpectLast(ImportOnnx(model.SerializeAsString(), {}),
             R"("inputs": [[1,2,5]], "out_channels": 4, "kernel": 3)");
}

TEST(Onnx, ReadsTheTypesAndZeroPointsOfEachQuantizedForm) {
  const std::string head = R"((uint8[1,1,5] x, int8[2,1,3] w, float s, float[2] ws) => () {
      xz = Constant<value = uint8 {7}>()
      wz = Constant<value = int8[2] {0, 0}>()
      yz = Constant<value = uint8 {9}>() )";
  const std::string keys = R"("inputs": [[1,1,5]], "out_channels": 2, "kernel": 3,
      "dtype": "quint8", "quantization": {"input_zero_point": 7, "weight_zero_point": 0, )";
  const std::string requantized = keys + R"("per_channel": true, "output_zero_point": 9})";
  const std::string dequantize = R"(a = DequantizeLinear(x, s, xz)
      b = DequantizeLinear<axis = 0>(w, ws, wz)  c = Conv(a, b) )";
  ExpectLast(Import(head + "y = QLinearConv(x, s, xz, w, ws, wz, s, yz) }"), requantized);
  ExpectLast(Import(head + dequantize + "d = Relu(c)  y = QuantizeLinear(d, s, yz) }"),
             requantized);
  ExpectLast(Import(head + dequantize + "}"),
             keys + R"("per_channel": true}, "output_dtype": "f32")");
  ExpectLast(Import(head + "y = ConvInteger(x, w, xz) }"),
             keys + R"("per_channel": false}, "output_dtype": "int32")");
}

TEST(Onnx, SaysWhyALayerIsSkipped) {
  const Imported imported = Import(R"((float[1,1,5] x, float[1,1,1] w, double[1,1,1] d) => () {
      a = com.microsoft.FusedConv(x, w)
      b = Conv(a, w)
      c = Conv(d, d) })");
  std::vector<std::string> reasons;
  reasons.reserve(imported.layers.size());
  for (const Layer& layer : imported.layers)
    reasons.push_back(layer.conv ? "" : layer.conv.error());
  EXPECT_THAT(reasons,
              testing::ElementsAre(HasSubstr("com.microsoft.FusedConv"),
                                   HasSubstr("input a is not known"), HasSubstr("DOUBLE")));
}

TEST(Onnx, BadAttributesNameTheNodeAndTheKey) {
  for (const std::string attribute : {"strides = [0]", "pads = [1]", "kernel_shape = [2]",
                                      "dilations = [9223372036854775807]", "auto_pad = \"X\""}) {
    const auto import = [&] {
      Import("(float[1,1,5] x, float[1,1,3] w) => () { y = Conv<" + attribute + ">(x, w) }");
    };
    const std::string key = attribute.substr(0, attribute.find(' '));
    EXPECT_THAT(import, ThrowsMessage<InputError>(HasSubstr("node y: " + key)));
  }
}

TEST(Onnx, EveryTruncationIsAnInputError) {
  onnx::ModelProto model = Model("(float[1,1,5] x, float[1,1,3] w) => () { y = Conv(x, w) }");
  model.mutable_opset_import()->RemoveLast();
  const std::string bytes = model.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(ImportOnnx(bytes.substr(0, size), {}), InputError) << size;
  }
}

}  // namespace
}  // namespace convfuzz

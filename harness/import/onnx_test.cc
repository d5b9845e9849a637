#include "harness/import/onnx.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <onnx/defs/parser.h>
#include <unistd.h>

#include "harness/case/case_file.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

// `graph` is in ONNX's text syntax.
onnx::ModelProto Model(const std::string& graph, int opset = 15) {
  const std::string text = fmt::format(
      R"(<ir_version: 8, opset_import: ["" : {}, "com.microsoft" : 1]> g {})", opset, graph);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

Imported Import(const std::string& graph, const ImportOptions& options = {}) {
  return ImportOnnx(Model(graph).SerializeAsString(), "", options);
}

void ExpectLast(const Imported& imported, const std::string& keys) {
  ASSERT_FALSE(imported.layers.empty());
  const LayerCase& conv = imported.layers.back().conv;
  ASSERT_TRUE(conv) << conv.error();
  EXPECT_EQ(FormatCase(*conv), FormatCase(ParseCase("{" + keys + "}")));
}

Imported ImportNew(const std::string& graph) {
  return ImportOnnx(Model(graph, 21).SerializeAsString(), "", {});
}

Case Last(const Imported& imported) {
  const LayerCase& conv = imported.layers.at(imported.layers.size() - 1).conv;
  if (!conv) throw std::runtime_error("skipped: " + conv.error());
  return *conv;
}

std::string WhySkipped(const Imported& imported) {
  const LayerCase& conv = imported.layers.at(imported.layers.size() - 1).conv;
  return conv ? "imported as " + FormatCase(*conv) : conv.error();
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
  ExpectLast(ImportOnnx(model.SerializeAsString(), "", {}),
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

TEST(Onnx, PoolingHasItsDilationsAndItsRounding) {
  for (const auto& [pool, size] : std::map<std::string, int64_t>{
           {"AveragePool<kernel_shape = [3], dilations = [4]>", 24},
           {"LpPool<kernel_shape = [3], dilations = [4]>", 24},
           {"MaxPool<kernel_shape = [3], dilations = [4], pads = [1,2]>", 27},
           {"LpPool<kernel_shape = [3], strides = [2], ceil_mode = 1>", 16},
           {"MaxPool<kernel_shape = [3], strides = [2]>", 15},
           // A ninth window would start past the input.
           {"MaxPool<kernel_shape = [1], strides = [4], ceil_mode = 1>", 8},
           {R"(MaxPool<kernel_shape = [3], strides = [5], auto_pad = "VALID">)", 6},
           {R"(AveragePool<kernel_shape = [1], strides = [3], ceil_mode = 1,
                           auto_pad = "SAME_UPPER">)",
            11}}) {
    const Imported imported = ImportNew("(float[1,2,32] x, float[3,2,1] w) => () { p = " + pool +
                                        "(x)  y = Conv(p, w) }");
    EXPECT_EQ(Last(imported).inputs[0], (Dims{1, 2, size})) << pool;
  }
}

TEST(Onnx, NewerOperatorsGiveTheRightShapeOrNone) {
  const auto after = [](const std::string& node) {
    return ImportNew(R"((float[1,2,6,8] x, float[1,2,1,1] w) => () {
        axes = Constant<value = int64[1] {3}>()
        swapped = Constant<value = int64[4] {0,1,3,2}>()
        pads = Constant<value = int64[8] {0,0,1,0,0,0,0,0}>()
        zero = Constant<value = float {0.0}>()
        sizes = Constant<value = int64[4] {1,2,12,12}>()
        one = Constant<value = float[2,2,1,1] {1.0,1.0,1.0,1.0}>()
        p = )" + node +
                     "  y = Conv(p, w) }");
  };
  EXPECT_EQ(Last(after("ReduceMean(x, axes)")).inputs[0], (Dims{1, 2, 6, 1}));
  EXPECT_EQ(Last(after("Pad(x, pads)")).inputs[0], (Dims{1, 2, 7, 8}));
  EXPECT_EQ(Last(after("ConvTranspose<output_shape = [6,7]>(x, one)")).inputs[0],
            (Dims{1, 2, 6, 7}));
  EXPECT_EQ(
      Last(after(R"(Resize<antialias = 1, keep_aspect_ratio_policy = "stretch">(x, , , sizes))"))
          .inputs[0],
      (Dims{1, 2, 12, 12}));
  for (const std::string node :
       {"Pad(x, pads, zero, swapped)", "Resize<axes = [0,1,3,2]>(x, , , sizes)",
        R"(Resize<keep_aspect_ratio_policy = "not_larger">(x, , , sizes))",
        R"(Conv<auto_pad = "SAME_UPPER", pads = [1,1,1,1]>(x, one))"}) {
    EXPECT_THAT(WhySkipped(after(node)), HasSubstr("input p is not known")) << node;
  }
}

TEST(Onnx, StaleRecordedShapesGiveWayToInferredOnes) {
  const Imported imported = Import(
      "(float[1,1,9] x, float[1,1,1] w) => (float[1,1,5] r) { r = Relu(x)  y = Conv(r, w) }");
  EXPECT_EQ(Last(imported).inputs[0], (Dims{1, 1, 9}));
  EXPECT_THAT(imported.notes, Contains(HasSubstr("contradict")));
}

TEST(Onnx, OnlyScalesAlongTheOutputChannelsArePerChannel) {
  const auto import = [](const std::string& weight, const std::string& scale,
                         const std::string& attributes, const std::string& op) {
    return ImportNew(fmt::format(R"((float[1,4,5] x, int8[{}] w, float[{}] s) => () {{
        d = DequantizeLinear{}(w, s)  y = {}(x, d) }})",
                                 weight, scale, attributes, op));
  };
  for (const Imported& imported :
       {import("4,4,1", "4", "<axis = 0>", "Conv"), import("4,4,1", "4", "<axis = -3>", "Conv"),
        import("4,4,1", "4", "", "ConvTranspose"),
        import("4,1,1", "4", "<axis = 0>", "ConvTranspose<group = 4>")}) {
    EXPECT_EQ(Last(imported).quantization.per_channel, true);
  }
  EXPECT_EQ(Last(import("4,4,1", "1", "", "Conv")).quantization.per_channel, false);
  EXPECT_THAT(WhySkipped(import("4,4,1", "4", "", "Conv")), HasSubstr("the input channels"));
  EXPECT_THAT(WhySkipped(import("4,4,1", "4", "<axis = 0>", "ConvTranspose")),
              HasSubstr("the input channels"));
  EXPECT_THAT(WhySkipped(import("4,4,4", "4", "<axis = 2>", "Conv")), HasSubstr("axis 2"));
  EXPECT_THAT(WhySkipped(import("4,2,1", "2", "", "ConvTranspose<group = 2>")),
              HasSubstr("2 scales for 4"));
  EXPECT_THAT(WhySkipped(import("4,4,1", "2,4,1", "<axis = 0, block_size = 2>", "Conv")),
              HasSubstr("block_size"));
}

TEST(Onnx, ReadsWhatSurroundsAQuantizedConvolution) {
  const auto import = [](const std::string& input, const std::string& output) {
    return ImportNew(fmt::format(
        R"((uint8[1,2,5] x, float[1,2,5] f, int8[2,2,1] w, float s, float[2] ss, float16 h) => () {{
        seven = Constant<value = int32 {{7}}>()  z = Cast<to = 2>(seven)
        {}  b = DequantizeLinear(w, s)  c = Conv(a, b)  {} }})",
        input, output));
  };
  const std::string plain = "a = DequantizeLinear(x, s)";
  EXPECT_EQ(Last(import("i = Identity(z)  a = com.microsoft.DequantizeLinear(x, s, i)", ""))
                .quantization.input_zero_point,
            7);
  EXPECT_EQ(Last(import("a = DequantizeLinear(x, h)", "")).OutputType(), DType::kF16);
  EXPECT_EQ(Last(import(plain, "y = QuantizeLinear<output_dtype = 3>(c, s)")).OutputType(),
            DType::kQint8);
  EXPECT_EQ(Last(import(plain, "y = QuantizeLinear(c, s, z)  v = QuantizeLinear(c, s, z)"))
                .quantization.output_zero_point,
            7);
  EXPECT_THAT(import("q, t, u = DynamicQuantizeLinear(f)  a = DequantizeLinear(q, t, u)", "").notes,
              Contains(HasSubstr("at run time")));
  EXPECT_THAT(WhySkipped(import("m = Add(z, z)  a = DequantizeLinear(x, s, m)", "")),
              HasSubstr("zero point m cannot be read"));
  EXPECT_THAT(WhySkipped(import("a = DequantizeLinear(x, ss)", "")),
              HasSubstr("input has several scales"));
  EXPECT_THAT(WhySkipped(import(plain, "y = QuantizeLinear(c, ss)")),
              HasSubstr("output has several scales"));
}

TEST(Onnx, ExternalTensorsComeOnlyFromInsideTheModelsFolder) {
  namespace fs = std::filesystem;
  const fs::path root = fs::path(testing::TempDir()) / fmt::format("onnx{}", getpid());
  WriteFile(root / "outside", "\1\7");
  WriteFile(root / "model/sub/data", std::string("\1\7\2\0\0\0\0\0\0\0", 10));
  fs::create_symlink("../outside", root / "model/link");
  const auto import = [&](const std::string& location, const std::string& offset) {
    onnx::ModelProto model = Model(R"((uint8[1,1,1,5] x, int8[1,1,1] w) => () {
        r = Squeeze(x, axes)  y = ConvInteger(r, w, z) })");
    const auto add = [&](const std::string& name, int type, const std::string& file,
                         const std::string& at) {
      onnx::TensorProto* tensor = model.mutable_graph()->add_initializer();
      tensor->set_name(name);
      tensor->set_data_type(type);
      tensor->add_dims(1);
      tensor->set_data_location(onnx::TensorProto::EXTERNAL);
      for (const auto& [key, value] : {std::pair{"location", file}, {"offset", at}}) {
        auto* entry = tensor->add_external_data();
        entry->set_key(key);
        entry->set_value(value);
      }
    };
    add("axes", onnx::TensorProto::INT64, "sub/data", "2");
    add("z", onnx::TensorProto::UINT8, location, offset);
    return ImportOnnx(model.SerializeAsString(), root / "model", {});
  };
  EXPECT_EQ(Last(import("sub/data", "1")).quantization.input_zero_point, 7);
  for (const std::string& location :
       std::vector<std::string>{"../outside", root / "outside", "link"}) {
    EXPECT_THAT(WhySkipped(import(location, "1")), HasSubstr("outside the model's folder"));
  }
  EXPECT_THAT(WhySkipped(import("absent", "1")), HasSubstr("absent: No such file"));
  EXPECT_THAT(WhySkipped(import("sub", "1")), HasSubstr("not a plain file"));
  EXPECT_THAT(WhySkipped(import("sub/data", "10")), HasSubstr("too short"));
  EXPECT_THAT(WhySkipped(import("sub/data", "-1")), HasSubstr("offset"));
  fs::remove_all(root);
}

TEST(Onnx, NoAttributeOfAConvolutionIsPassedOver) {
  for (const auto& [attribute, reason] : std::map<std::string, std::string>{
           {"stride = [2]", "attribute stride"},
           {"strides = [2.0]", "attribute strides"},
           {"output_padding = [1]", "attribute output_padding"},
           {R"(auto_pad = "SAME_UPPER", pads = [0,0])", "both pads and auto_pad"},
           {R"(auto_pad = "VALID", pads = [1,1])", "both pads and auto_pad"}}) {
    EXPECT_THAT(WhySkipped(Import("(float[1,1,5] x, float[1,1,3] w) => () { y = Conv<" + attribute +
                                  ">(x, w) }")),
                HasSubstr(reason));
  }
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
    EXPECT_THROW(ImportOnnx(bytes.substr(0, size), "", {}), InputError) << size;
  }
}

}  // namespace
}  // namespace convfuzz

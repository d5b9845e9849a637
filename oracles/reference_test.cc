#include "oracles/reference.h"

#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <filesystem>

#include "fuzzers/testing/shared_data.h"
#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "harness/import/import.h"
#include "harness/system/files.h"
#include "oracles/expect.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

Geometry GeometryOf(std::string_view text) { return Resolve(ParseCase(text), 0).conv; }

TEST(Reference, CorrelatesWithoutFlippingTheKernel) {
  const Geometry conv =
      GeometryOf(R"({"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 2, "padding": "same"})");
  for (const Reference reference : {PlainReference, FastReference}) {
    EXPECT_THAT(reference(conv, std::vector{1.0, 2.0, 3.0}, std::vector{1.0, 10.0}),
                ElementsAre(21, 32, 3));
  }
}

TEST(Reference, TransposedScattersEachInputAndCropsThePadding) {
  const Geometry conv = GeometryOf(R"({"op": "conv_transpose", "inputs": [[1, 1, 2]],
      "out_channels": 1, "kernel": 3, "stride": 2, "padding": [[1, 0]], "output_padding": 1})");
  for (const Reference reference : {PlainReference, FastReference}) {
    EXPECT_THAT(reference(conv, std::vector{1.0, 2.0}, std::vector{1.0, 10.0, 100.0}),
                ElementsAre(10, 102, 20, 200, 0));
  }
}

// Integers sum exactly in any order, so the two must agree to the bit. Only the smallest
// sum exactly in f32.
void ExpectFastEqualsPlain(const Case& c, Random& random) {
  const Geometry conv = Resolve(c, 0).conv;
  const int64_t largest = random.Pick({10, 1000, 100'000});
  const auto draw = [&](const Dims& shape) {
    std::vector<double> values(Elements(shape));
    for (double& value : values) value = random.Between(-largest, largest);
    return values;
  };
  const std::vector<double> input = draw(conv.InputShape());
  const std::vector<double> weight = draw(conv.WeightShape());
  const std::vector<double> plain = PlainReference(conv, input, weight);
  for (const Reference fast : FastReferences())
    EXPECT_TRUE(fast(conv, input, weight) == plain) << FormatCase(c);
}

TEST(Reference, FastEqualsPlainOnGeneratedCases) {
  Random random(1);
  for (int i = 0; i < 2000 && !HasFailure(); ++i) ExpectFastEqualsPlain(Generate(random), random);
}

TEST(Reference, FastEqualsPlainAcrossSeveralTiles) {
  Random random(2);
  for (const std::string op : {"conv", "conv_transpose"}) {
    ExpectFastEqualsPlain(ParseCase(R"({"inputs": [[2, 24, 9, 11, 13]], "out_channels": 24,
        "kernel": 3, "padding": 1, "groups": 2, "op": ")" +
                                    op + "\"}"),
                          random);
  }
}

TEST(Reference, FastKeepsTheOneBitThatF32WouldLose) {
  const Geometry conv =
      GeometryOf(R"({"inputs": [[1, 64, 1000]], "out_channels": 1, "kernel": 1})");
  // Once in an operand, and once in the sum.
  for (const double last : {1 + 0x1p-30, 0x1p24}) {
    std::vector input(64'000, 1.0);
    input.back() = last;
    for (const Reference fast : FastReferences())
      EXPECT_EQ(fast(conv, input, std::vector(64, 1.0)).back(), 63 + last);
  }
}

template <typename Message>
Message ReadMessage(const fs::path& path) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(ReadFile(path, 1 << 24))) << path;
  return message;
}

std::vector<double> Floats(const onnx::TensorProto& tensor) {
  const auto bytes = std::as_bytes(std::span(tensor.raw_data()));
  return Tensor{DType::kF32, {}, {bytes.begin(), bytes.end()}}.Values();
}

// The one convolution of an ONNX test, with its tensors.
Case CaseOf(const fs::path& folder) {
  Case c = ImportFile(folder / "model.onnx", {}).layers.at(0).conv.value();
  const onnx::GraphProto graph = ReadMessage<onnx::ModelProto>(folder / "model.onnx").graph();
  for (const onnx::TensorProto& constant : graph.initializer()) {
    const bool is_weight = constant.name() == graph.node(0).input(1);
    (is_weight ? c.tensors.weight : c.tensors.bias) = Floats(constant);
  }
  c.tensors.inputs = {
      Floats(ReadMessage<onnx::TensorProto>(folder / "test_data_set_0/input_0.pb"))};
  return c;
}

TEST(Reference, ReproducesTheOnnxVectors) {
  const fs::path vectors = CONVFUZZ_SHARED_DIR "/data/onnx-vectors";
  CONVFUZZ_NEED_SHARED(fs::exists(vectors));
  int count = 0;
  for (const fs::path& folder : fs::directory_iterator(vectors)) {
    SCOPED_TRACE(folder);
    const auto output = ReadMessage<onnx::TensorProto>(folder / "test_data_set_0/output_0.pb");
    const std::vector<double> published = Floats(output);
    for (const Reference reference : {PlainReference, FastReference}) {
      const ExpectedTensor expected =
          Predict(Fill(CaseOf(folder)), {}, std::nullopt, reference).expected.at(0).at(0);
      EXPECT_THAT(expected.shape, testing::ElementsAreArray(output.dims()));
      ASSERT_THAT(expected.values, testing::Pointwise(testing::DoubleNear(1e-6), published));
      for (size_t i = 0; i < published.size(); ++i) ASSERT_TRUE(expected.Admits(i, published[i]));
    }
    ++count;
  }
  EXPECT_EQ(count, 28);
}

}  // namespace
}  // namespace convfuzz

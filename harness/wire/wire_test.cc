#include <gtest/gtest.h>

#include "harness/case/case_file.h"
#include "harness/format/packed.h"
#include "harness/generate/generator.h"
#include "harness/wire/replies.h"
#include "harness/wire/requests.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

FrameView ViewOf(const Frame& frame) { return {frame.header, frame.payload}; }

PrepareRequest Crossed(const PrepareRequest& request) {
  return std::get<PrepareRequest>(ReadRequest(ViewOf(WriteRequest(request))));
}

TEST(Protocol, PlainBytesGiveAWorkerWhatJsonDoes) {
  Random random(9);
  for (int i = 0; i < 300; ++i) {
    const Problem problem = Fill(Generate(random));
    PrepareRequest request =
        PrepareRequest::Of("", std::vector{Task{&problem}, Task{&problem}}, /*packed=*/true);
    PrepareRequest read = Crossed(request);
    const Frame frame = WriteRequest(request);
    EXPECT_THROW(ReadRequest({frame.header,
                              std::string_view(frame.payload).substr(0, frame.payload.size() - 1)}),
                 InputError);
    request.packed = read.packed = false;
    ASSERT_EQ(WriteRequest(read).header, WriteRequest(request).header);
    ASSERT_TRUE(WriteRequest(read).payload == WriteRequest(request).payload);
  }
}

// A worker that was built with another would misread the bytes.
TEST(Protocol, TheLayoutHoldsEveryKeyKindAndEnumerator) {
  std::string layout;
  DescribeLayout<Problem>(layout);
  for (const char* part : {"same_lower,", "relu6", "slope(f8)", "reach_bounds(i1)", "bytes(*(i1))"})
    EXPECT_TRUE(layout.contains(part)) << part;
}

TEST(Protocol, AProblemCrossesUnchanged) {
  Problem problem{ParseCase(R"({"inputs": [[1, 1, 2]], "out_channels": 2, "kernel": 1, "bias": true,
      "dtype": "qint8", "padding": [[1, 0]], "then": ["channel_add", "conv"], "note": "\"\n"})")};
  problem.graphs = Resolve(problem.spelled);
  Tensor tensor = Tensor::From(DType::kQint8, {2}, std::vector{-128.0, 127.0});
  tensor.quantization = problem.output_quantization = {{0.1F, 1e-9F}, -3};
  problem.inputs = {tensor};
  problem.bias = problem.weight = tensor;
  problem.operands = {{tensor}, {}};
  const PrepareRequest request = Crossed(PrepareRequest::Of("a=b", std::vector{Task{&problem}}));
  const Problem& read = *request.cases.at(0);
  EXPECT_EQ(request.variant, "a=b");
  EXPECT_TRUE(read.spelled == problem.spelled && read.graphs == problem.graphs);
  EXPECT_TRUE(read.inputs == problem.inputs && read.weight == tensor && read.bias == tensor);
  EXPECT_TRUE(read.operands == problem.operands && read.output_quantization == tensor.quantization);
}

TEST(Protocol, EveryAllowanceCrossesUnchanged) {
  const Numerics numerics{DType::kF16, true, 48, 15, true, true, 127, false, "a source"};
  const Frame frame = DescribeReply({.name = "a", .variants = {{.numerics = numerics}}});
  EXPECT_TRUE(ReadDescription(ViewOf(frame)).variants.at(0).numerics == numerics);
}

TEST(Protocol, UnknownFieldsAreIgnoredButAnotherVersionIsNot) {
  EXPECT_EQ(ReadDescription({R"({"protocol": 1, "name": "a", "version": "", "new": 1})"}).name,
            "a");
  EXPECT_THROW(ReadDescription({R"({"protocol": 2, "name": "a", "version": ""})"}), InputError);
}

TEST(Protocol, AWorkerCannotNameAFileOutsideItsFolder) {
  EXPECT_THROW(ReadReproducer({R"({"files": [{"name": "../a", "offset": 0, "size": 0}]})"}),
               InputError);
  EXPECT_THROW(ReadDescription({R"({"protocol": 1, "name": "a/b", "version": ""})"}), InputError);
}

}  // namespace
}  // namespace convfuzz

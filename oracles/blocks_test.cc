#include "oracles/blocks.h"

#include <gtest/gtest.h>

#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "oracles/crop.h"
#include "oracles/expect.h"
#include "oracles/fill.h"
#include "oracles/projection.h"

namespace convfuzz {
namespace {

TEST(Blocks, CoverTheOutputOnceAndEachHasTheValuesOfTheWhole) {
  Random random(3);
  for (int tested = 0; tested < 400;) {
    const Case c = Generate(random);
    if (!CanBeJudgedInBlocks(c) || !HasAnswer(c) || c.data.mode != DataMode::kExact ||
        WorkOf(c) > 40'000)
      continue;
    ++tested;
    const Problem problem = Fill(c);
    const size_t input = c.inputs.size() - 1;
    const ExpectedTensor whole = Predict(problem).expected[input][0];
    std::vector<int> visits(whole.values.size());
    for (const Box& box : TileOutput(problem.graphs[input].conv, 60)) {
      const ExpectedTensor block = Predict(Crop(problem, input, box)).expected[0][0];
      ASSERT_EQ(block.shape, box.shape);
      for (int64_t i = 0; i < Elements(box.shape); ++i) {
        Dims index = IndexOf(i, box.shape);
        std::ranges::transform(index, box.first, index.begin(), std::plus{});
        ++visits[FlatOf(index, whole.shape)];
        ASSERT_TRUE(whole.Admits(FlatOf(index, whole.shape), block.values[i])) << FormatCase(c);
      }
    }
    ASSERT_EQ(visits, std::vector(visits.size(), 1)) << FormatCase(c);
  }
}

TEST(Projection, AgreesWithTheRightAnswerAndNotWithOneWrongElement) {
  for (
      const char* text :
      {R"({"inputs": [[2, 4, 7, 5]], "out_channels": 6, "kernel": 3, "groups": 2, "bias": true, "padding": 1})",
       R"({"op": "conv_transpose", "inputs": [[1, 4, 6]], "out_channels": 6, "kernel": 3, "groups": 2, "stride": 2})",
       R"({"inputs": [[1, 3, 9]], "out_channels": 5, "kernel": 2, "dtype": "quint8", "bias": true, "seed": 2,
                               "quantization": {"per_channel": true}})"}) {
    const Problem problem = Fill(ParseCase(text));
    ExpectedTensor y = Predict(problem).expected[0][0];
    Random random(1);
    EXPECT_TRUE(ProjectionAgrees(problem, Tensor::From(y.type, y.shape, y.values), random)) << text;
    for (double& value : y.values) {
      ++value;
      EXPECT_FALSE(ProjectionAgrees(problem, Tensor::From(y.type, y.shape, y.values), random));
      --value;
    }
  }
}

}  // namespace
}  // namespace convfuzz

// What follows from a case: its geometry, its other spellings and its traits.
#include "harness/case/graph.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/case/spelling.h"
#include "harness/case/traits.h"
#include "harness/generate/generator.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

Case Row(int size, const std::string& keys) {
  return ParseCase(R"({"out_channels": 1, "inputs": [[1, 1, )" + std::to_string(size) + "]], " +
                   keys + "}");
}

// The padding at each end, and the output size.
Dims Resolved(int size, const std::string& keys) {
  const Axis axis = Resolve(Row(size, keys), 0).conv.axes[0];
  return {axis.pad_begin, axis.pad_end, axis.output};
}

TEST(Geometry, SamePaddingPutsTheExtraColumnLast) {
  EXPECT_THAT(Resolved(16, R"("kernel": 4, "padding": "same")"), ElementsAre(1, 2, 16));
  EXPECT_THAT(Resolved(16, R"("kernel": 4, "padding": "same_lower")"), ElementsAre(2, 1, 16));
  EXPECT_THAT(Resolved(5, R"("kernel": 2, "dilation": 3, "padding": "same")"),
              ElementsAre(1, 2, 5));
}

TEST(Geometry, StridedSamePaddingDependsOnTheInputAndIsNeverNegative) {
  const std::string keys = R"("kernel": 3, "stride": 2, "padding": "same_upper")";
  EXPECT_THAT(Resolved(6, keys), ElementsAre(0, 1, 3));
  EXPECT_THAT(Resolved(7, keys), ElementsAre(1, 1, 4));
  EXPECT_THAT(Resolved(6, R"("kernel": 2, "stride": 3, "padding": "same_upper")"),
              ElementsAre(0, 0, 2));
}

TEST(Geometry, TransposedPaddingCropsAndOutputPaddingExtends) {
  const std::string keys = R"("op": "conv_transpose", "kernel": 3, "stride": 2, )";
  EXPECT_THAT(Resolved(4, keys + R"("padding": 1, "output_padding": 1)"), ElementsAre(1, 1, 8));
  EXPECT_THAT(Resolved(4, keys + R"("padding": "same_upper")"), ElementsAre(0, 1, 8));
  EXPECT_THAT(Resolved(4, keys + R"("dilation": 2, "padding": "valid")"), ElementsAre(0, 0, 11));
}

TEST(Geometry, NoRoomForAWindowIsImpossibleAtAnyStride) {
  // Division that truncates would round -1 / 2 up to one output.
  EXPECT_THAT(Resolved(2, R"("kernel": 3, "stride": 2)"), ElementsAre(0, 0, 0));
  EXPECT_THAT(Resolved(1, R"("op": "conv_transpose", "kernel": 2, "padding": 2)"),
              ElementsAre(2, 2, 0));
  EXPECT_FALSE(IsPossible(Resolve(Row(2, R"("kernel": 3)"))));
}

TEST(Geometry, StepsChangeTheShapesAroundTheConvolution) {
  const Case c = Row(5, R"("kernel": 2, "before": [{"op": "pad", "padding": [[1, 3]]}],
      "then": ["relu", {"op": "conv", "out_channels": 6, "kernel": 3, "stride": 2}])");
  const Graph graph = Resolve(c, 0);
  EXPECT_THAT(graph.conv.InputShape(), ElementsAre(1, 1, 9));
  EXPECT_THAT(graph.ShapeBefore(c.then, 1), ElementsAre(1, 1, 8));
  EXPECT_THAT(graph.ShapeBefore(c.then, 2), ElementsAre(1, 6, 3));
  EXPECT_EQ(Products({graph}), 8 * 2 + 6 * 3 * 3);
}

TEST(Geometry, WeightsAreInPyTorchsOrder) {
  Case c =
      ParseCase(R"({"inputs": [[1, 4, 9, 9]], "out_channels": 6, "kernel": [1, 2], "groups": 2})");
  EXPECT_THAT(Resolve(c, 0).conv.WeightShape(), ElementsAre(6, 2, 1, 2));
  EXPECT_EQ(Resolve(c, 0).conv.ChannelOfWeight(9), 2);
  c.op = Op::kConvTranspose;
  EXPECT_THAT(Resolve(c, 0).conv.WeightShape(), ElementsAre(4, 3, 1, 2));
  EXPECT_EQ(Resolve(c, 0).conv.ChannelOfWeight(9), 1);
  EXPECT_EQ(Resolve(c, 0).conv.ChannelOfWeight(23), 5);
}

TEST(Spelling, EveryOtherSpellingIsTheSameConvolution) {
  EXPECT_TRUE(OtherSpellings(Row(4, R"("kernel": 2, "padding": "same")")).at(0).padding ==
              Padding::Pairs({{0, 1}}));
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const Case c = Generate(random);
    for (const Case& other : OtherSpellings(c)) {
      ASSERT_TRUE(other != c && Resolve(ParseCase(FormatCase(other))) == Resolve(c))
          << FormatCase(c);
    }
  }
}

TEST(Traits, ACaseHasJustTheTraitsThatDescribeIt) {
  const Case c = ParseCase(
      R"({"inputs": [[1, 2, 16]], "out_channels": 4, "kernel": 4, "padding": "same", "dtype": "qint8"})");
  EXPECT_THAT(TraitNames(TraitsOf(c)),
              testing::UnorderedElementsAre("forward", "rank=1", "spatial_kernel", "kernel_even",
                                            "span_even", "kernel=scalar", "padded",
                                            "pad_asymmetric", "padding_automatic", "padding=same",
                                            "ungrouped", "in_channels_several",
                                            "out_channels_several", "quantized", "dtype=qint8"));
}

TEST(Traits, ATraitOfShapesHoldsIfAnyInputHasIt) {
  const Case c = ParseCase(R"({"inputs": [[1, 3, 5, 5], [2, 3, 6, 6], [1, 3, 5, 5]],
      "out_channels": 6, "groups": 3, "kernel": 2, "stride": [3]})");
  EXPECT_THAT(TraitNames(TraitsOf(c)),
              IsSupersetOf({"input_has_unread_tail", "stride_exceeds_kernel", "stride=one_element",
                            "batched", "shape_grows", "shape_shrinks", "shape_repeats",
                            "batch_changes", "depthwise_multiplier"}));
}

TEST(Traits, EachBringsThoseThatItImplies) {
  Random random(2);
  for (int i = 0; i < 20'000; ++i) {
    const Case c = Generate(random);
    const TraitSet traits = TraitsOf(c);
    for (size_t t = 0; t < AllTraits().size(); ++t) {
      if (!traits[t] || Includes(traits, AllTraits()[t].implied)) continue;
      FAIL() << AllTraits()[t].name << " " << FormatCase(c);
    }
  }
}

TEST(Traits, APatternNeedsSomePresentAndSomeAbsent) {
  const auto parse = [](const std::vector<std::string>& terms) {
    return TraitPattern::Parse(terms);
  };
  const TraitSet traits = TraitsOf(Row(4, R"("kernel": 2)"));
  EXPECT_TRUE(parse({"kernel_even", "!grouped"}).Matches(traits));
  EXPECT_FALSE(parse({"kernel_even", "grouped"}).Matches(traits));
  EXPECT_FALSE(parse({"!kernel_even"}).Matches(traits));
  EXPECT_THROW(parse({"kernel_evn"}), InputError);
}

TEST(Geometry, ATransposedLoopOverOutputsTurnsMoreOftenThanItMultiplies) {
  const std::vector<Graph> graphs = Resolve(ParseCase(
      R"({"op": "conv_transpose", "inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 4, "stride": 4})"));
  EXPECT_EQ(Products(graphs), 3 * 4);
  EXPECT_EQ(LoopTurns(graphs), 12 * 4);
}

}  // namespace
}  // namespace convfuzz

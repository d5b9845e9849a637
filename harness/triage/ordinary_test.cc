#include "harness/triage/ordinary.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "harness/triage/harm.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;

const Case kLeast = ParseCase(R"({"inputs": [[1, 1, 1, 1]], "out_channels": 1, "kernel": 1})");

TEST(Oddities, TheLayersOfKnownModelsHaveNone) {
  for (
      const char* layer : {
          R"("inputs": [[1, 3, 224, 224]], "out_channels": 64, "kernel": 7, "stride": 2, "padding": 3)",
          R"("inputs": [[1, 256, 14, 14]], "out_channels": 512, "kernel": 1, "stride": 2)",
          R"("inputs": [[1, 3, 224, 224]], "out_channels": 768, "kernel": 16, "stride": 16)",
          R"("inputs": [[1, 960, 7, 7]], "out_channels": 960, "kernel": 3, "padding": 1, "groups": 960)",
          R"("inputs": [[1, 1, 1, 16000]], "out_channels": 512, "kernel": [1, 10], "stride": [1, 5])",
      }) {
    EXPECT_THAT(OdditiesOf(ParseCase(std::string("{") + layer + "}")), ElementsAre()) << layer;
  }
}

TEST(GrowOrdinary, ABugThatEveryCaseHasGrowsToAUsualLayer) {
  EXPECT_EQ(GrowOrdinary(kLeast, [](const Case&) { return true; }),
            ParseCase(R"({"inputs": [[1, 32, 14, 14]], "out_channels": 32, "kernel": 3})"));
}

TEST(GrowOrdinary, KeepsWhatTheBugNeeds) {
  Case tail = kLeast;
  tail.out_channels = 3;
  const Case grown = GrowOrdinary(tail, [](const Case& c) { return c.out_channels % 4 == 3; });
  EXPECT_EQ(grown.out_channels, 35);
  EXPECT_TRUE(IsPlausible(grown));
  const auto is_square = [](const Case& c) { return c.in_channels() == c.out_channels; };
  EXPECT_TRUE(IsPlausible(GrowOrdinary(kLeast, is_square)));
  const Case narrow =
      GrowOrdinary(kLeast, [](const Case& c) { return c.inputs[0][2] + c.inputs[0][3] < 6; });
  EXPECT_THAT(OdditiesOf(narrow), testing::Contains("the input is under 7 on an axis"));
}

TEST(GrowOrdinary, ReturnsOnlyACaseThatFailed) {
  Random random(4);
  for (int i = 0; i < 200; ++i) {
    const Case start = Generate(random);
    const auto fails = [&](const Case& c) { return c.kernel[0] % 2 == start.kernel[0] % 2; };
    EXPECT_TRUE(fails(GrowOrdinary(start, fails))) << FormatCase(start);
  }
}

TEST(Harm, FollowsTheKindOfFailureOnlyOnAPlausibleLayer) {
  Finding finding{.signature = {Verdict::kWrongValues}, .minimal = kLeast};
  EXPECT_EQ(HarmOf(finding), Harm::kUnranked);
  finding.ordinary = kLeast;
  EXPECT_EQ(HarmOf(finding), Harm::kDegenerate);
  finding.ordinary = GrowOrdinary(kLeast, [](const Case&) { return true; });
  EXPECT_EQ(HarmOf(finding), Harm::kSilent);
  finding.signature.kind = Verdict::kCrash;
  finding.reason = "died of signal 6 (Aborted)";
  EXPECT_EQ(HarmOf(finding), Harm::kLoud);
  finding.reason = "died of signal 11 (Segmentation fault)";
  EXPECT_EQ(HarmOf(finding), Harm::kSilent);
}

}  // namespace
}  // namespace convfuzz

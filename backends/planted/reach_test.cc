#include <fmt/format.h>
#include <gmock/gmock.h>

#include "backends/planted/faults.h"
#include "backends/planted/streaming.h"
#include "fuzzers/testing/test_rig.h"
#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "harness/generate/large.h"
#include "harness/worker/selection.h"
#include "oracles/expect.h"
#include "oracles/fill.h"

namespace convfuzz::planted {
namespace {

TEST(Reach, EachFaultIsCaughtByAGeneratedCaseThatHasItsCondition) {
  for (const Fault& fault : ReachFaults()) {
    if (fault.condition[0] == "size=huge") continue;  // `ci/bench huge` finds these.
    TestWorker worker("planted", fmt::format("mode=plain,faults={}", fault.name));
    const TraitPattern condition = TraitPattern::Parse(fault.condition);
    Random random(1);
    std::string_view verdict = "pass";
    for (int tries = 0; tries < 30 && verdict != fault.verdict;) {
      std::optional<Case> c = Generate(random);
      if (fault.condition[0] == "size=layer") c = AsLayer(*c, random);
      if (!c || !condition.Matches(TraitsOf(*c))) continue;
      ++tries;
      verdict = Name(worker.Check(FormatCase(*c)).verdict);
    }
    EXPECT_EQ(verdict, fault.verdict) << fault.name;
  }
}

TEST(Reach, OneDroppedTermOfAnyGradientIsCaughtInASumOf4608) {
  // 512 channels times 9 taps, and 8 images times 576 positions.
  const std::string wide =
      R"("inputs": [[1, 1, 5, 5]], "out_channels": 512, "kernel": 3, "padding": 1)";
  const std::string deep = R"("inputs": [[8, 1, 26, 26]], "out_channels": 1, "kernel": 3)";
  for (const char* type : {"f32", "f16", "bf16"}) {
    for (const auto& [gradient, shape] :
         {std::pair{"input", wide}, {"weight", deep}, {"bias", deep}}) {
      const std::string text =
          fmt::format(R"({{{}, "bias": true, "dtype": "{}", "gradients": ["{}"], "seed": 1}})",
                      shape, type, gradient);
      EXPECT_EQ(TestWorker("planted", "mode=plain").Check(text).verdict, Verdict::kPass) << text;
      for (const int term : {0, 1, 777, 2304, 4607}) {
        TestWorker worker("planted",
                          fmt::format("mode=plain,faults=dropped_gradient_term,tap={}", term));
        EXPECT_EQ(worker.Check(text).reason,
                  fmt::format("1 of {} values are wrong in the {}'s gradient",
                              gradient[0] == 'i'   ? 25
                              : gradient[0] == 'w' ? 9
                                                   : 1,
                              gradient))
            << text << term;
      }
    }
  }
}

TEST(Reach, TheStreamingKernelIsRightOnSmallCases) {
  Random random(4);
  for (int tested = 0; tested < 500;) {
    const Case c = Generate(random);
    if (!SuitsStreaming(c) || !CanBeJudgedInBlocks(c) || !HasAnswer(c)) continue;
    ++tested;
    const Problem problem = Fill(c);
    const ExpectedTensor expected = Predict(problem).expected[0][0];
    const std::vector<double> actual = ConvolveInRows(problem, {}).Values();
    for (size_t i = 0; i < actual.size(); ++i)
      ASSERT_TRUE(expected.Admits(i, actual[i])) << FormatCase(c);
  }
}

constexpr std::string_view kStreamed =
    R"({"inputs": [[1, 16, 2049, 4096]], "out_channels": 1, "kernel": 1, "stride": 4, "dtype": "qint8"})";

TEST(Reach, AStreamedCaseCrossesInPiecesAndIsJudgedWhole) {
  const Outcome outcome = TestWorker("planted", "mode=plain").Check(kStreamed);
  EXPECT_EQ(outcome.verdict, Verdict::kPass) << outcome.reason;
  EXPECT_EQ(outcome.share_judged, 1);
}

TEST(Reach, ACaseThatDoesNotFitTheMemoryIsSkippedWithThatReason) {
  const TestWorker worker("planted", "mode=plain");
  WorkerRunner runner(worker.target(), {.memory_bytes = 200 << 20});
  const Outcome outcome = Checker().CheckOne(ParseCase(kStreamed), worker.variants()[0], runner);
  EXPECT_EQ(outcome.verdict, Verdict::kUnsupported);
  EXPECT_EQ(outcome.reason, "it does not fit --memory");
}

}  // namespace
}  // namespace convfuzz::planted

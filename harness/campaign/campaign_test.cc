#include "harness/campaign/campaign.h"

#include <gtest/gtest.h>

#include <thread>

#include "fuzzers/testing/test_rig.h"
#include "harness/campaign/corpus.h"
#include "harness/campaign/layer_search.h"
#include "harness/campaign/results_file.h"
#include "harness/campaign/steering.h"
#include "harness/case/case_file.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

Case Depthwise(int size) {
  return ParseCase(fmt::format(
      R"({{"inputs": [[1, 4, {}]], "out_channels": 4, "kernel": 3, "groups": 4, "bias": true}})",
      size));
}

Failure CrashOn(int size) {
  return Failure::Of({.verdict = Verdict::kCrash, .failing = Depthwise(size)}, {});
}

TEST(Backlog, StartsWithTheSmallestFailureAndGivesASignatureToOneJobAtATime) {
  Backlog backlog;
  EXPECT_TRUE(backlog.Push({0, CrashOn(9)}));
  EXPECT_FALSE(backlog.Push({0, CrashOn(5)}));
  EXPECT_EQ(backlog.size(), 1U);
  const Backlog::Item item = backlog.Start().value();
  EXPECT_EQ(item.failure.spelled, Depthwise(5));
  EXPECT_FALSE(backlog.Start());
  backlog.Finish(item);
  EXPECT_EQ(backlog.Start().value().failure.spelled, Depthwise(9));
}

TEST(Steering, AvoidsARegionOnlyWhileItsCasesHitItsBug) {
  const TraitSet inside = TraitsOf(Depthwise(5));
  Steering steering;
  steering.Update({{"bug", {inside}, Verdict::kCrash, false, {"a=1"}}}, "a=1");
  EXPECT_DOUBLE_EQ(steering.Admission(inside), 0.01);
  EXPECT_EQ(steering.Admission({}), 1);
  for (int i = 0; i < 100; ++i) steering.Learn(inside, "");
  EXPECT_EQ(steering.Admission(inside), 1);
}

TEST(Steering, AvoidsWhatUnexplainedFailuresShareUntilOneIsExplained) {
  const auto traits = [](std::vector<std::string> names) { return TraitsNamed(names); };
  const Signature refusal{Verdict::kRefused, "gemm"};
  Steering steering;
  steering.Suspect(traits({"dilated", "bias"}), refusal, /*is_unexplained=*/true);
  steering.Suspect(traits({"dilated", "strided"}), refusal, /*is_unexplained=*/true);
  EXPECT_EQ(steering.Admission(traits({"dilated", "bias"})), 1);
  steering.Suspect(traits({"dilated", "batched"}), refusal, /*is_unexplained=*/true);
  EXPECT_DOUBLE_EQ(steering.Admission(traits({"dilated"})), 0.05);
  EXPECT_EQ(steering.Admission(traits({"bias", "strided"})), 1);
  for (int i = 0; i < 2; ++i) steering.Suspect(traits({"dilated"}), {}, /*is_unexplained=*/false);
  EXPECT_DOUBLE_EQ(steering.Admission(traits({"dilated"})), 0.1);
  steering.Suspect(traits({"dilated"}), refusal, /*is_unexplained=*/false);
  EXPECT_EQ(steering.Admission(traits({"dilated"})), 1);
}

TEST(Corpus, KeepsOnlyWhatIsNewAndOutlivesABadFile) {
  const ScratchFolder folder;
  Corpus corpus(folder.path());
  for (int i = 0; i < 2; ++i)
    corpus.Offer(WithTraits(Depthwise(5)), {"planted", "", "1", "direct"});
  WriteFile(folder.path() / "empty.json", "");
  const Corpus again(folder.path());
  EXPECT_EQ(again.EntriesFor("planted").size(), 1U);
  EXPECT_TRUE(again.EntriesFor("other").empty());
  EXPECT_EQ(again.errors().size(), 1U);
}

TEST(LayerSearch, ClosesInOnASwitchUntilItHasRunBothSides) {
  const Case layer = ParseCase(R"({"inputs": [[1, 64, 14, 14]], "out_channels": 64, "kernel": 3})");
  LayerSearch search;
  Random random(1);
  std::set<int64_t> widths;
  for (int i = 0; i < 300; ++i) {
    const Case c =
        search.Next(random, [](auto&) { return true; }, [&] { return WithTraits(layer); })->spelled;
    widths.insert(c.in_channels());
    search.Learn(c.in_channels() > 100 ? "blocked" : "direct");
  }
  EXPECT_TRUE(widths.contains(100) && widths.contains(101));
}

class OneCampaign : public testing::Test {
 protected:
  void Run(int size) {
    const Variant& variant = worker_.variants()[0];
    const Outcome outcome = checker_.CheckOne(Depthwise(size), variant, worker_.runner());
    campaign_.scoreboard().Count(0, variant, Depthwise(size), TraitsOf(Depthwise(size)), outcome);
    campaign_.docket().PlaceOrDefer(0, Failure::Of(outcome, variant), worker_.runner());
  }

  TestWorker worker_{"planted", "mode=plain,faults=bias_dropped"};
  Checker checker_;
  Campaign campaign_{{&worker_.target(), 1}, checker_, {},
                     {.sittings = {{}}},     {},       {[](const Results&) {}}};
};

TEST_F(OneCampaign, SavesAFailureThatWaitsAsAnUntriagedFinding) {
  Run(5);
  const Results saved = ParseResults(FormatResults(campaign_.Snapshot()));
  ASSERT_EQ(saved.findings.size(), 1U);
  EXPECT_FALSE(saved.findings[0].triaged);
  EXPECT_EQ(saved.backends[0].counts.Failures(), 1);
}

TEST_F(OneCampaign, CountsFailuresOfOneCauseTowardsOneFinding) {
  Run(5);
  Run(8);
  EXPECT_TRUE(campaign_.docket().TriageNext());
  Run(11);
  EXPECT_FALSE(campaign_.docket().TriageNext());
  const Headline headline = campaign_.headline();
  EXPECT_EQ(headline.findings, 1U);
  EXPECT_EQ(headline.failures, 3);
  EXPECT_EQ(headline.waiting, 0U);
}

TEST_F(OneCampaign, AJobThatThrowsStopsTheOthers) {
  const auto job = [&](int number) {
    if (number == 0) throw HarnessError("broken");
    while (!campaign_.limits().should_stop()) std::this_thread::yield();
  };
  EXPECT_THROW(campaign_.RunJobs(2, job), HarnessError);
}

}  // namespace
}  // namespace convfuzz

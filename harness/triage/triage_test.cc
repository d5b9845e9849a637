// Triage of the planted backend's faults, whose true conditions are known.
#include "harness/triage/triage.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "backends/planted/faults.h"
#include "fuzzers/testing/test_rig.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/generate/search.h"

namespace convfuzz {
namespace {

class PlantedTriage {
 public:
  explicit PlantedTriage(std::string_view faults)
      : worker_("planted", fmt::format("mode=plain,faults={}", faults)) {}

  Outcome Check(const Case& c) {
    return checker_.CheckOne(c, worker_.variants()[0], worker_.runner());
  }

  TriageResult Of(const Outcome& outcome) {
    return Triage(Failure::Of(outcome, worker_.variants()[0]), worker_.target(), checker_, {}, {});
  }

  // Of the first generated case that has `condition` and fails.
  Finding OfGenerated(const TraitPattern& condition) {
    Random random(1);
    Search search(/*guided=*/false);
    for (int i = 0; i < 1000; ++i) {
      const auto next = search.Next(random, [&](auto& traits) { return condition.Misses(traits); });
      const Outcome outcome = next ? Check(next->spelled) : Outcome{};
      if (outcome.failing) return Of(outcome).finding;
    }
    return {};
  }

 private:
  TestWorker worker_;
  Checker checker_;
};

TEST(Triage, NamesTheConditionOfNinePlantedFaultsInTen) {
  size_t named = 0;
  for (const planted::Fault& fault : planted::AllFaults()) {
    const TraitPattern condition = TraitPattern::Parse(fault.condition);
    const Finding finding = PlantedTriage(fault.name).OfGenerated(condition);
    EXPECT_EQ(Name(finding.signature.kind), fault.verdict) << fault.name;
    EXPECT_EQ(finding.rate, 1) << fault.name;
    const bool is_named =
        Includes(WithImplied(finding.trigger.condition.traits.present), condition.present);
    named += is_named ? 1 : 0;
    fmt::print("{} {}: {}\n", is_named ? "named " : "missed", fault.name,
               fmt::join(finding.trigger.condition.Terms(), ", "));
  }
  EXPECT_GE(named, 0.9 * planted::AllFaults().size());
}

TEST(Triage, OneMissingCheckStandsForNoOther) {
  const auto with = [](const std::string& more) {
    return ParseCase(R"({"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 1, )" + more + "}");
  };
  const Case no_groups = with(R"("invalid": {"groups": 0})");
  PlantedTriage triage("groups_divide_first");
  const Finding finding = triage.Of(triage.Check(no_groups)).finding;
  EXPECT_TRUE(finding.trigger.condition.Holds(no_groups));
  EXPECT_FALSE(finding.trigger.condition.Holds(with(R"("invalid": {"stride": 0})")));

  // Nor does it where a stored trigger is too wide to say so.
  Failure other{.spelled = no_groups, .signature = {Verdict::kCrash}};
  Facet facet{.kinds = {other.signature.kind}, .witness = no_groups};
  EXPECT_TRUE(facet.Fits(other));
  other.spelled = with(R"("invalid": {"stride": 0})");
  EXPECT_FALSE(facet.Fits(other));

  EXPECT_TRUE(MayLackOneCheck(no_groups, with(R"("invalid": {"groups": -1})"), false));
  EXPECT_FALSE(MayLackOneCheck(no_groups, with(R"("invalid": {"groups": 4294967296})"), true));
  const Case quantized = with(R"("dtype": "quint8", "invalid": {"groups": 0})");
  EXPECT_TRUE(MayLackOneCheck(no_groups, quantized, true));
  EXPECT_FALSE(MayLackOneCheck(no_groups, quantized, false));
}

TEST(Triage, KeepsTheOneEarlierCaseThatAFailureNeeds) {
  PlantedTriage triage("after_transposed");
  for (const std::string op : {"conv", "conv", "conv_transpose", "conv"}) {
    triage.Check(ParseCase(R"({"inputs": [[2, 3, 9, 9]], "out_channels": 5, "kernel": 3, "op": ")" +
                           op + "\"}"));
  }
  const Finding finding =
      triage
          .Of(triage.Check(
              ParseCase(R"({"inputs": [[1, 8, 9]], "out_channels": 4, "kernel": 3, "groups": 4})")))
          .finding;
  ASSERT_EQ(finding.history.size(), 1);
  EXPECT_EQ(
      finding.history[0].spelled,
      ParseCase(
          R"({"op": "conv_transpose", "inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1})"));
  // Any smaller, and it would be pointwise or depthwise, which are other implementations.
  EXPECT_EQ(finding.minimal.inputs[0], (Dims{1, 4, 2}));
  EXPECT_EQ(finding.rate, 1);
}

TEST(Triage, KeepsAFlakyFailureWithItsRate) {
  const Finding finding =
      PlantedTriage("flaky").OfGenerated(TraitPattern::Parse(std::vector<std::string>{"dilated"}));
  EXPECT_TRUE(finding.triaged);
  EXPECT_LT(finding.rate, 1);
  EXPECT_TRUE(
      Includes(TraitsOf(finding.minimal), TraitsNamed(std::vector<std::string>{"dilated"})));
}

TEST(Triage, KeepsItsKindAndReportsTheBugsItMeets) {
  PlantedTriage triage("bias_dropped+input_overread");
  const auto [finding, others, is_explained] = triage.Of(triage.Check(ParseCase(
      R"({"inputs": [[1, 7, 4]], "out_channels": 7, "kernel": 1, "groups": 7, "bias": true})")));
  EXPECT_EQ(finding.signature.kind, Verdict::kWrongValues);
  EXPECT_EQ(finding.instead, "the bias was dropped");
  EXPECT_THAT(others,
              testing::Contains(testing::Field(
                  &Failure::signature, testing::Field(&Signature::kind, Verdict::kMemory))));
}

}  // namespace
}  // namespace convfuzz

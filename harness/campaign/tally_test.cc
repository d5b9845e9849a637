// When a run's counts vouch for a backend.
#include "harness/campaign/tally.h"

#include <gmock/gmock.h>

#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;
using testing::Optional;

// Each variant gets twenty cases with its verdict.
Results Counted(const std::vector<std::pair<Variant, Verdict>>& variants) {
  Description backend{"lib"};
  for (const auto& [variant, verdict] : variants) backend.variants.push_back(variant);
  Tally tally(backend, nullptr);
  tally.ExpectEveryVariant();
  tally.SampleSupport({});
  const Case c = ParseCase(R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1})");
  for (const auto& [variant, verdict] : variants) {
    for (int i = 0; i < 20; ++i) tally.Count(variant, c, TraitsOf(c), {verdict});
  }
  return ParseResults(FormatResults({.command = "fuzz", .backends = {tally.results()}}));
}

TEST(Tally, OnlyWhatTheBackendComputedIsExecuted) {
  using enum Verdict;
  for (const Verdict verdict : {kPass, kAllowed, kFallback, kRejected, kUnsupported}) {
    const Results results = Counted({{{}, verdict}});
    const bool computed = verdict == kPass || verdict == kAllowed;
    EXPECT_EQ(results.backends[0].executed, computed ? 20 : 0) << Name(verdict);
    EXPECT_EQ(results.Doubt().has_value(), !computed) << Name(verdict);
    EXPECT_EQ(results.backends[0].supported.at(0).trials.size(), computed ? 1 : 0) << Name(verdict);
  }
}

TEST(Tally, AVariantThatChecksOnlyLoweringMustLower) {
  const Results lowered = Counted({{{.lowering_only = true}, Verdict::kFallback}});
  EXPECT_EQ(lowered.Doubt(), std::nullopt);
  EXPECT_EQ(lowered.backends[0].executed, 0);
  EXPECT_NE(Counted({{{.lowering_only = true}, Verdict::kUnsupported}}).Doubt(), std::nullopt);
}

TEST(Tally, AVariantThatExecutesNothingItClaimsIsADoubt) {
  const std::pair<Variant, Verdict> busy{{"api=a"}, Verdict::kPass};
  EXPECT_THAT(Counted({busy, {{"api=b"}, Verdict::kFallback}}).Doubt(),
              Optional(HasSubstr("lib:api=b")));
  const Results unclaimed =
      Counted({busy, {{.options = "api=b", .avoid = {{"rank=1"}}}, Verdict::kUnsupported}});
  EXPECT_EQ(unclaimed.Doubt(), std::nullopt);
  EXPECT_THAT(unclaimed.backends[0].IdleVariants(), testing::ElementsAre("api=b"));
}

TEST(Merge, AFailureOutweighsAFixAndAFixOutweighsAnAbsence) {
  const Finding open{
      .id = "lib-1", .backend = "lib", .signature = {Verdict::kCrash}, .triaged = true};
  Finding fixed = open;
  fixed.fixed = true;
  Finding absent = open;
  absent.absence = Absence::kOutOfReach;
  const auto merged = [](const Finding& a, const Finding& b) {
    const std::vector<Finding> findings = Merge({{.findings = {a}}, {.findings = {b}}}).findings;
    EXPECT_EQ(findings.size(), 1);
    return findings.at(0);
  };
  EXPECT_TRUE(merged(fixed, open).IsNew());
  EXPECT_TRUE(merged(absent, fixed).fixed);
  EXPECT_EQ(merged(absent, open).absence, std::nullopt);
  EXPECT_EQ(merged(absent, absent).absence, Absence::kOutOfReach);
}

}  // namespace
}  // namespace convfuzz

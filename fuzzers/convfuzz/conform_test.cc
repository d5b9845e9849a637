// `conform` and `compare`.
#include <algorithm>

#include "fuzzers/convfuzz/command_rig.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;

using Conformance = CommandTest;

std::map<std::string, Verdict> VerdictsOf(const Results& results) {
  std::map<std::string, Verdict> verdicts;
  for (const Row& row : results.rows) verdicts[row.name + ' ' + row.variant] = row.verdict;
  return verdicts;
}

TEST_F(Conformance, ManyFailingRowsAreFewFindingsWhateverTheJobsOrShards) {
  const std::string conform =
      "convfuzz conform --level quick" + Planted("bias_dropped+empty_batch_crash");
  Expect(1, conform + "--jobs 2 --out whole");
  const Results whole = Load("whole");
  EXPECT_EQ(whole.findings.size(), 2);
  EXPECT_GT(whole.backends[0].counts.Failures(), 10);
  for (const Row& row : whole.rows)
    EXPECT_EQ(whole.Find(row.finding) != nullptr, IsFailure(row.verdict)) << row.name;

  Expect(1, conform + "--jobs 1 --shard 1/2 --out a");
  Expect(1, conform + "--jobs 1 --shard 2/2 --out b --no-triage");
  Expect(1, "convfuzz report a b --out merged");
  EXPECT_TRUE(Load("merged").complete);
  EXPECT_EQ(VerdictsOf(Load("merged")), VerdictsOf(whole));
  EXPECT_EQ(Load("merged").backends[0].profiles[0].rows, whole.backends[0].profiles[0].rows);

  Expect(0, "convfuzz accept whole --known known.toml");
  Expect(0, conform + "--known known.toml --out green");
  EXPECT_EQ(VerdictsOf(Load("green")), VerdictsOf(whole));
}

TEST_F(Conformance, OwnCasesJoinTheSuiteOrRunAlone) {
  Write("layers/a.json", kBiasCase);
  Expect(0, "convfuzz conform --level none layers --backend planted --out alone");
  EXPECT_EQ(Load("alone").rows.size(), Load("alone").backends[0].variants.size());
  Expect(0, "convfuzz conform --level quick layers --out joined" + Planted(""));
  EXPECT_EQ(Load("joined").rows.back().name, "own/layers/a.json");
  Expect(2, "convfuzz conform --level none");
}

TEST_F(Conformance, APinnedCaseMustStaySupported) {
  Write("layers/f32.json", kBiasCase);
  Write("layers/bf16.json",
        R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 1, "dtype": "bf16"})");
  const std::string conform = "convfuzz conform --level none layers --backend xnnpack --out run";
  Expect(0, conform);
  Expect(0, "cp run/passed.txt pins.txt && " + conform + " --supported pins.txt");
  Write("pins.txt", "\xef\xbb\xbf# All of ours.\r\nxnnpack  own/layers/* \r\nvulkan absent\r\n");
  EXPECT_THAT(Expect(1, conform + " --supported pins.txt"), HasSubstr("pinned as supported"));
  Write("pins.txt", "xnnpack own/layer/*\n");
  EXPECT_THAT(Expect(2, conform + " --supported pins.txt"), HasSubstr("pins.txt: line 1"));
}

TEST_F(Conformance, SevenRowsInTenExecuteInEveryProfileThatANativeBackendClaims) {
  RunShell(At(""),
           "convfuzz conform --level quick --no-triage --out run --backend xnnpack:api=operator "
           "--backend xnnpack:api=subgraph --backend onednn:isa=sse41,format=any --backend vulkan");
  const Results run = Load("run");
  EXPECT_TRUE(run.complete);
  EXPECT_EQ(run.backends.size(), 3);
  for (const BackendResults& backend : run.backends) {
    int64_t rows = 0;
    for (const ProfileTally& profile : backend.profiles) {
      EXPECT_GE(10 * profile.executed, 7 * profile.rows) << backend.name << ' ' << profile.name;
      EXPECT_EQ(profile.rows > 0, !profile.variants.empty()) << backend.name << ' ' << profile.name;
      rows += profile.rows;
    }
    EXPECT_EQ(rows, backend.counts.Total());
    EXPECT_GT(rows, 500);
  }
}

TEST_F(Conformance, AProfileThatIsNoLongerClaimedIsStatedOnceAndIsARegression) {
  const std::string conform =
      "convfuzz conform --level quick --no-triage --profile 'f32/[13]d' --profile f32/fusions "
      "--backend xnnpack:threads=1,api=";
  // The two stand for two builds of one variant, of which the second has lost its fusions.
  RunShell(At(""), conform + "subgraph --out old");
  const std::string summary = RunShell(At(""), conform + "operator --out new").output;
  EXPECT_THAT(summary, HasSubstr("f32: 1d 100%\n"));
  EXPECT_THAT(summary, HasSubstr("not claimed: */3d, */fusions\n"));
  for (const Row& row : Load("new").rows) EXPECT_THAT(row.name, HasSubstr("/1d/"));

  Expect(0, "sed -i 's/api=subgraph/api=operator/g' old/results.json");
  const std::string why = "it does not claim the profile f32/fusions";
  EXPECT_THAT(Expect(1, "convfuzz compare old new"),
              HasSubstr("Newly unsupported:\n  xnnpack: " + why));
  EXPECT_THAT(Expect(1, conform + "operator --out pinned --supported old/passed.txt"),
              HasSubstr("no variant runs it: " + why));
  EXPECT_THAT(Expect(2, "convfuzz conform --profile f64/2d"), HasSubstr("matches no profile"));
}

TEST_F(Conformance, TheFirstSuiteAndItsPinsStillWork) {
  const std::string conform = "convfuzz conform --level quick" + Planted("");
  Expect(0, conform + "--suite 1 --out first");
  EXPECT_EQ(Load("first").rows.size(), 283);
  EXPECT_TRUE(Load("first").backends[0].profiles.empty());
  Expect(0, conform + "--profile f32/1d --out second");
  EXPECT_THAT(Expect(2, "convfuzz compare first second"), HasSubstr("give both one --suite"));

  Expect(0, conform + "--profile f32/1d --supported first/passed.txt --out pinned");
  const auto verdicts = VerdictsOf(Load("pinned"));
  for (const auto& [row, verdict] : VerdictsOf(Load("first")))
    EXPECT_EQ(verdicts.contains(row), IsComputed(verdict)) << row;
}

TEST_F(Conformance, CompareNamesTheBugsThatCameAndWent) {
  Expect(1, "convfuzz conform --level quick --out old" + Planted("bias_dropped"));
  Expect(1, "convfuzz conform --level quick --out new" + Planted("empty_batch_crash"));
  // The two stand for two builds of one variant.
  Expect(0, "sed -i 's/,faults=[a-z_]*//g' old/results.json new/results.json");
  EXPECT_THAT(Expect(1, "convfuzz compare old new"),
              testing::ContainsRegex("Newly failing:\n.*an empty batch\n.*Fixed:\n.*with a bias"));
  EXPECT_EQ(Expect(0, "convfuzz compare new new"), "Nothing changed.\n");
  Expect(2, "convfuzz compare old absent");
}

TEST_F(Conformance, ABugThatNeedsEarlierCasesFailsItsRowsAndTheComparison) {
  Expect(0, "convfuzz conform --level quick --no-triage --out old" + Planted(""));
  Expect(1, "convfuzz conform --level quick --no-triage --out new" + Planted("after_transposed"));
  const Results after = Load("new");
  EXPECT_GT(after.backends[0].counts.Failures(), 0);
  for (const Row& row : after.rows) EXPECT_EQ(row.passes_alone, IsFailure(row.verdict)) << row.name;
  Expect(0, "sed -i 's/,faults=[a-z_]*//g' new/results.json");
  EXPECT_THAT(Expect(1, "convfuzz compare old new"), HasSubstr("Newly failing"));
  Expect(0, "convfuzz compare new new");
}

TEST_F(Conformance, CompareMatchesTheFindingsOfTwoSearches) {
  const std::string fuzz = "convfuzz fuzz --cases 1000 --jobs 1 ";
  Expect(1, fuzz + "--seed 1 --out old" + Planted("bias_dropped"));
  Expect(1, fuzz + "--seed 2 --out new" + Planted("bias_dropped+groups_ignored"));
  const std::string worse = Expect(1, "convfuzz compare old new");
  EXPECT_THAT(worse, testing::AllOf(HasSubstr("dilated grouped"), testing::Not(HasSubstr("bias"))));
  EXPECT_THAT(Expect(0, "convfuzz compare new old"), HasSubstr("Not seen again"));

  Write("convfuzz.toml", "[workers]\nsound = 'convfuzz-worker-planted'\n");
  const std::string sound = fuzz + "--seed 1 --backend sound:mode=plain --out ";
  Expect(0, sound + "one");
  Expect(1, sound + "two" + Planted("bias_dropped"));
  EXPECT_THAT(Expect(1, "convfuzz compare one two"), HasSubstr("planted gives"));
}

}  // namespace
}  // namespace convfuzz

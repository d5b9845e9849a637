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

TEST_F(Conformance, CompareNamesTheBugsThatCameAndWent) {
  Expect(1, "convfuzz conform --level quick --out old" + Planted("bias_dropped"));
  Expect(1, "convfuzz conform --level quick --out new" + Planted("empty_batch_crash"));
  // The two stand for two builds of one variant.
  Expect(0, "sed -i 's/,faults=[a-z_]*//g' old/results.json new/results.json");
  EXPECT_THAT(Expect(1, "convfuzz compare old new"),
              testing::ContainsRegex(
                  "Newly failing:\n.*when empty_batch\n.*Fixed:\n.*when bias, depthwise"));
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
  EXPECT_THAT(worse,
              testing::AllOf(HasSubstr("dilated, grouped"), testing::Not(HasSubstr("bias"))));
  EXPECT_THAT(Expect(0, "convfuzz compare new old"), HasSubstr("Not seen again"));

  Write("convfuzz.toml", "[workers]\nsound = 'convfuzz-worker-planted'\n");
  const std::string sound = fuzz + "--seed 1 --backend sound:mode=plain --out ";
  Expect(0, sound + "one");
  Expect(1, sound + "two" + Planted("bias_dropped"));
  EXPECT_THAT(Expect(1, "convfuzz compare one two"), HasSubstr("on planted"));
}

}  // namespace
}  // namespace convfuzz

// The scripts that a user's CI calls.
#include "fuzzers/convfuzz/command_rig.h"

namespace convfuzz {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string kNightly = "'" CONVFUZZ_SOURCE_DIR "/ci/nightly' ";

class Nightly : public CommandTest {
 protected:
  std::string Night(int code, const std::string& faults, int cases = 300) {
    return Expect(code, fmt::format("{}state --jobs 1 --cases {} --seed {} {}", kNightly, cases,
                                    ++seed_, Planted(faults)));
  }
  std::string Accept() { return Expect(0, "convfuzz accept state/last --known state/known.toml"); }

 private:
  int seed_ = 0;
};

TEST_F(Nightly, AnAcceptedBugThatWasFixedIsRedWhenItComesBack) {
  Night(1, "bias_dropped");
  Accept();
  EXPECT_THAT(Night(0, ""), HasSubstr("is fixed"));
  Night(0, "");
  for (int night = 0; night < 2; ++night)
    EXPECT_THAT(Night(1, "bias_dropped"), HasSubstr("has come back"));
  EXPECT_THAT(Accept(), HasSubstr("1 added"));
  Night(0, "bias_dropped");
  Night(0, "");
  Night(1, "bias_dropped");
}

TEST_F(Nightly, AFindingThatIsNowDeclinedStaysOpenUntilItIsClosed) {
  Night(1, "bias_dropped");
  const std::string id = Load("state/last").findings.at(0).id;
  const std::string declining = "one_element_stride_declined@bias@depthwise";
  for (int night = 0; night < 2; ++night) {
    Night(1, declining);
    EXPECT_EQ(Load("state/last").Find(id)->absence, Absence::kDeclined);
  }
  EXPECT_THAT(Accept(), HasSubstr("Closed " + id));
  Night(0, declining);
  // Closing it has not accepted the bug.
  Night(1, "bias_dropped", 1000);
}

TEST_F(Nightly, AFindingThatCannotBeShownFixedStaysOpenUntilItIsAccepted) {
  Night(1, "dropped_tap@forward@dilated@bias");
  const std::string id = Load("state/last").findings.at(0).id;
  // Its rate is that of a finding that failed once and never again, which no pass can show to be
  // fixed.
  Expect(0, R"(sed -i 's/"rate":1.0/"rate":0.0/' state/last/results.json)");
  Night(1, "", 1);
  EXPECT_EQ(Load("state/last").Find(id)->absence, Absence::kNotReproduced);
  Night(1, "", 1);
  Accept();
  Night(0, "", 1);
}

TEST_F(Nightly, AFlakyFindingIsOpenEveryNight) {
  Night(1, "flaky", 100);
  for (int night = 0; night < 4; ++night) Night(1, "flaky --only '!dilated'", 1);
}

TEST_F(Nightly, ExecutingLessIsRedUntilItIsAcknowledged) {
  Night(0, "");
  const std::string declining = "one_element_stride_declined@strided";
  EXPECT_THAT(Night(1, declining), HasSubstr("cases that it executed before"));
  Night(1, declining);
  EXPECT_THAT(Night(0, ""), HasSubstr("Fixed:"));
  Night(1, declining);
  Accept();
  Night(0, declining);
  Night(1, declining + "+one_element_stride_declined@grouped");
}

TEST_F(Nightly, AFindingOutlastsANightWithoutItsBackend) {
  Night(1, "bias_dropped");
  Write("convfuzz.toml", "[workers]\nother = 'convfuzz-worker-planted'\n");
  EXPECT_THAT(Expect(1, kNightly + "state --cases 50 --backend other:mode=plain"),
              HasSubstr("out of reach"));
  Night(1, "bias_dropped", 1);
}

TEST_F(Nightly, AShardThatWasNeverMergedNeitherPassesForTonightNorBlocksIt) {
  Expect(0, kNightly + "shard 1/1 state --cases 100" + Planted(""));
  Expect(3, kNightly + "state --worker false");
  Expect(0, kNightly + "shard 1/1 state --cases 100" + Planted(""));
  Expect(3, kNightly + "shard 1/1 state --worker false");
  Expect(3, kNightly + "merge state");

  Expect(0, kNightly + "shard 1/1 state --cases 300 --seed 1 --jobs 1" + Planted("bias_dropped"));
  const std::string id = Load("state/shards/1-of-1").findings.at(0).id;
  Expect(0, R"(sed -i 's/"version":"1"/"version":"0"/g' state/shards/1-of-1/results.json)");
  Write("state/corpus/planted-0123456789abcdef.json", "");
  Night(1, "bias_dropped", 1);
  EXPECT_TRUE(Load("state/last").Find(id)->IsNew());
  EXPECT_FALSE(exists(At("state/unmerged")));
  Night(0, "");
}

TEST_F(Nightly, IsRedOnlyForWhatIsNotAcceptedAndSaysWhatIsNew) {
  Night(1, "bias_dropped", 1000);
  const std::string first = Load("state/last").findings.at(0).id;
  // One case would not find it again; the replay does.
  EXPECT_THAT(Night(1, "bias_dropped", 1), HasSubstr("Nothing changed"));
  EXPECT_EQ(Load("state/last").findings.at(0).id, first);
  Accept();
  Night(0, "bias_dropped", 1000);
  EXPECT_THAT(Night(1, "bias_dropped+empty_batch_crash", 1000),
              ContainsRegex("Newly failing:\n.*crash"));
  EXPECT_THAT(Read("state/last/summary.md"), HasSubstr("    Newly failing:"));
  EXPECT_THAT(Night(0, "bias_dropped", 1000), ContainsRegex("Fixed:\n.*crash"));
  EXPECT_THAT(Night(1, "bias_dropped+empty_batch_crash", 1), HasSubstr("Newly failing:"));
  Expect(2, kNightly + "state --backend none");
  EXPECT_TRUE(exists(At("state/last/index.html")));
}

TEST_F(Nightly, AMergeNamesTheShardsThatAreMissingOrWereKilled) {
  Expect(0, kNightly + "shard 1/3 state --cases 100" + Planted(""));
  Expect(137, "convfuzz fuzz --shard 2/3 --jobs 1 --out state/shards/2-of-3" + Planted("") +
                  "& until test -f state/shards/2-of-3/results.json; do sleep 0.02; done; kill -9 "
                  "$!; wait $!");
  const std::string output = Expect(3, kNightly + "merge state");
  EXPECT_THAT(output, HasSubstr("Shard 3/3 is missing"));
  EXPECT_THAT(output, HasSubstr("Shard 2/3 did not finish"));
  EXPECT_THAT(output, Not(HasSubstr("Shard 1/3")));
}

TEST_F(Nightly, TheActionsStepWritesTheJobSummary) {
  const std::string step =
      "STATE=state GITHUB_STEP_SUMMARY=summary OPTIONS='--cases 300\n--seed 1" +
      Planted("bias_dropped") + "' '" CONVFUZZ_SOURCE_DIR "/ci/github-nightly'";
  Expect(0, "SHARD=1/1 MERGE=false " + step);
  Expect(1, "SHARD= MERGE=true " + step);
  EXPECT_EQ(Read("summary"), Read("state/last/summary.md"));
}

}  // namespace
}  // namespace convfuzz

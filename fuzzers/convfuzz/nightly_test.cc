// The scripts that a user's CI calls.
#include "fuzzers/convfuzz/command_rig.h"

namespace convfuzz {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Nightly = CommandTest;

const std::string kNightly = "'" CONVFUZZ_SOURCE_DIR "/ci/nightly' ";

TEST_F(Nightly, IsRedOnlyForWhatIsNotAcceptedAndSaysWhatIsNew) {
  const auto night = [&](int code, int seed, const std::string& faults, int cases = 1000) {
    return Expect(code, fmt::format("{}state --jobs 1 --cases {} --seed {} {}", kNightly, cases,
                                    seed, Planted(faults)));
  };
  night(1, 1, "bias_dropped");
  const std::string first = Load("state/last").findings.at(0).id;
  // One case would not find it again; the replay does.
  EXPECT_THAT(night(1, 2, "bias_dropped", 1), HasSubstr("Nothing changed"));
  EXPECT_EQ(Load("state/last").findings.at(0).id, first);
  Expect(0, "convfuzz accept state/last --known state/known.toml");
  night(0, 3, "bias_dropped");
  EXPECT_THAT(night(1, 4, "bias_dropped+empty_batch_crash"),
              ContainsRegex("Newly failing:\n.*crash"));
  EXPECT_THAT(Read("state/last/summary.md"), HasSubstr("    Newly failing:"));
  EXPECT_THAT(night(0, 5, "bias_dropped"), ContainsRegex("Fixed:\n.*crash"));
  EXPECT_THAT(night(1, 6, "bias_dropped+empty_batch_crash", 1), HasSubstr("Newly failing:"));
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

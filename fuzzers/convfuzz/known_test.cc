// What a known issue excuses, and what it must not.
#include "fuzzers/convfuzz/command_rig.h"
#include "harness/case/case_file.h"
#include "harness/triage/known_issues.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Known : public CommandTest {
 protected:
  void Accept(const std::string& faults) {
    Expect(1, "convfuzz fuzz --cases 600 --jobs 1 --seed 1 --out first" + Planted(faults));
    Expect(0, "convfuzz accept first --known known.toml");
  }
  std::string Fuzz(int code, const std::string& faults, int cases = 1000) {
    return Expect(
        code,
        fmt::format(
            "convfuzz fuzz --cases {} --jobs 1 --seed 2 --max-findings 1 --known known.toml {}",
            cases, Planted(faults)));
  }
  // `repro` and `minimize` must agree.
  void Replay(int code, const std::string& faults) {
    for (const std::string command : {"repro", "minimize"})
      Expect(code, "convfuzz " + command + " a.json --known known.toml" + Planted(faults));
  }
};

TEST_F(Known, ABackendThatBreaksInsideOrBeyondATriggerIsRed) {
  const std::string accepted = "bias_dropped@bias@batched";
  Accept(accepted);
  EXPECT_THAT(LoadKnownIssues(At("known.toml")).at(0).facets.at(0).trigger.Terms(),
              ElementsAre("bias", "batched"));
  Fuzz(0, accepted);
  for (const std::string added :
       {"output_never_written@", "dropped_tap", "bias_dropped@bias", "kernel_flipped@bias@batched",
        "input_overread@bias@batched@strided"}) {
    Fuzz(1, fmt::format("{}+{}", accepted, added));
  }
}

TEST_F(Known, OneCaseIsKnownOnlyIfItsErrorFitsAndItsCurePasses) {
  Accept("bias_dropped");
  Write("a.json", kBiasCase);
  Replay(0, "bias_dropped");
  Replay(1, "bias_dropped+kernel_flipped@bias@depthwise");
  Replay(1, "bias_dropped@bias");
}

TEST_F(Known, AnErrorWithNoNameIsHeldToItsExamples) {
  Accept("reflect_as_replicate");
  Fuzz(0, "reflect_as_replicate");
  const std::string worse = "reflect_as_replicate+dropped_tap@pad_mode=reflect@strided";
  EXPECT_THAT(Fuzz(1, worse + " --out second", 1),
              HasSubstr("other wrong values than were accepted"));
  Expect(0, "convfuzz accept second --known known.toml");
  Fuzz(0, worse);
}

TEST_F(Known, TheValuesOfABugThatAlsoCrashesMayVary) {
  Accept("reflect_as_replicate");
  Expect(0, "sed -i 's/checksum = [^,]*/checksum = 1e9/' known.toml");
  EXPECT_THAT(Fuzz(1, "reflect_as_replicate", 50), HasSubstr("other wrong values"));
  Expect(0, R"(sed -i 's/^kinds = ./&"crash", /' known.toml)");
  Fuzz(0, "reflect_as_replicate", 50);
}

TEST_F(Known, ABugThatDependsOnItsValuesNeedsNoLuckyTraits) {
  const std::string faults = Planted(
      "f16_used_for_f32+second_consumer_fused+undeclared_saturation+second_run_differs+"
      "reflect_as_replicate");
  Expect(1, "convfuzz fuzz --cases 6000 --jobs 1 --seed 37 --out first" + faults);
  Expect(0, "convfuzz accept first --known known.toml");
  Write("a.json", R"({"inputs": [[2, 1, 48]], "out_channels": 1, "kernel": 2, "dtype": "quint8",
      "quantization": {"per_channel": false, "input_zero_point": 0, "output_zero_point": 128},
      "seed": 178817, "data": {"mode": "real", "full_range": true}})");
  EXPECT_THAT(Expect(0, "convfuzz repro a.json --known known.toml" + faults), HasSubstr("known"));
}

TEST_F(Known, TwoBugsInOneCaseAreStillKnown) {
  Accept("bias_dropped@bias+kernel_flipped@kernel_odd");
  Write("a.json", kBiasCase);
  EXPECT_THAT(Expect(0, "convfuzz repro a.json --known known.toml" +
                            Planted("bias_dropped@bias+kernel_flipped@kernel_odd")),
              HasSubstr("unverified"));
}

TEST_F(Known, AnExcuseWithNoCureIsCountedAsUnverified) {
  Accept("output_padding_lost@");
  EXPECT_THAT(Fuzz(0, "output_padding_lost@", 100), HasSubstr("excused but unverified"));
  Fuzz(1, "output_size_rounded_up@", 100);
}

TEST_F(Known, APassOnOtherHardwareIsNoFix) {
  Accept("bias_dropped");
  EXPECT_THAT(Fuzz(0, "", 50), HasSubstr("is fixed"));
  Expect(0, R"(sed -i 's/^hardware = "/&avx512vbmi9 /' known.toml)");
  EXPECT_THAT(Fuzz(0, "", 50), testing::Not(HasSubstr("is fixed")));
}

TEST_F(Known, AcceptsAtOnceLoseNothingAndKeepTheMode) {
  Expect(1, "convfuzz fuzz --cases 600 --jobs 1 --seed 1 --out run" +
                Planted("bias_dropped+empty_batch_crash+groups_ignored+reflect_as_replicate"));
  Expect(0,
         "touch known.toml; chmod 600 known.toml; for id in $(ls run/findings); do "
         "convfuzz accept run --id $id --known known.toml & done; wait");
  EXPECT_EQ(LoadKnownIssues(At("known.toml")).size(), 4);
  EXPECT_EQ(Expect(0, "stat -c %a known.toml"), "600\n");
}

TEST_F(Known, ReproAndMinimizeAgreeOnXnnpack) {
  const std::string rest =
      " '" CONVFUZZ_SOURCE_DIR "/corpus/trust/known_or_new.json' --known '" CONVFUZZ_SOURCE_DIR
      "/corpus/known-issues.toml'";
  const ScratchFolder folder;
  const int code = RunShell(folder.path(), "convfuzz repro" + rest).code;
  EXPECT_LE(code, 1);
  Expect(code, "convfuzz minimize" + rest);
}

// The files in stored/ were written by release 0.1.0.
TEST_F(Known, WhatAnEarlierReleaseStoredStillHolds) {
  Expect(0, "cp -r '" CONVFUZZ_SOURCE_DIR "'/fuzzers/convfuzz/stored/* .");
  const std::string faults = "bias_dropped+output_padding_lost";
  const std::string night = "convfuzz nightly night --cases 1 --jobs 1 --seed 1" + Planted(faults);
  const Results stored = Load("night/last");
  Expect(1, night);
  for (const Finding& finding : stored.findings)
    EXPECT_TRUE(Load("night/last").Find(finding.id)->IsNew());
  Expect(0, night + "--known known.toml");
  Write("a.json", kBiasCase);
  Replay(0, faults);
  Replay(1, faults + "+output_never_written@bias@depthwise");
  Expect(0, "convfuzz conform --level none own --out now" + Planted(""));
  EXPECT_EQ(Expect(0, "convfuzz compare conform now"), "Nothing changed.\n");
}

TEST_F(Known, TheCorpusCrashFilesAndConfigOfAnEarlierReleaseOpenWhole) {
  Expect(0, "cp -r '" CONVFUZZ_SOURCE_DIR "'/fuzzers/convfuzz/stored/* .");
  Expect(0, "convfuzz repro --config release.toml corpus crashes --out replayed");
  EXPECT_EQ(Load("replayed").backends.at(0).counts.Total(), 7);
  // Every key comes back as it was written.
  for (const char* folder : {"corpus", "crashes"}) {
    for (const std::filesystem::path& file : SortedEntries(At(folder)))
      EXPECT_EQ(CaseToJson(LoadCase(file)), ParseJson(ReadFile(file, kMaxCaseBytes))) << file;
  }
}

}  // namespace
}  // namespace convfuzz

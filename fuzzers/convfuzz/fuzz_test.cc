// `fuzz`, with `accept` and `report`, which work on its results.
#include <algorithm>

#include "backends/planted/faults.h"
#include "fuzzers/convfuzz/command_rig.h"
#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/format/json.h"
#include "harness/generate/feedback.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

using Fuzz = CommandTest;

// Starts a long run, and waits until its saved results hold `text`.
std::string StartAndAwait(const std::string& arguments, const std::string& text) {
  return "convfuzz fuzz --time 500 --jobs 1 --out run" + arguments +
         ">log 2>&1 & until grep -qs '" + text + "' run/results.json; do sleep 0.02; done; ";
}

TEST_F(Fuzz, ACorrectBackendIsGreenAndFullyCounted) {
  Expect(0, "convfuzz fuzz --backend planted --cases 1000 --jobs 2 --seed 1 --out run");
  const Json json = ParseJson(Read("run/results.json"));
  EXPECT_EQ(json["convfuzz_results"], 1);
  EXPECT_EQ(json["complete"], true);
  EXPECT_EQ(json["backends"][0]["name"], "planted");
  const Json& counts = json["backends"][0]["counts"];
  const int executed = counts.value("pass", 0) + counts.value("allowed", 0);
  EXPECT_EQ(json["backends"][0]["executed"], executed);
  EXPECT_EQ(counts["rejected"], 1000 - executed);
  EXPECT_GT(counts["pass"], 850);
  EXPECT_EQ(json["findings"], Json::array());
}

TEST_F(Fuzz, OneJobRepeatsItselfAndShardsDiffer) {
  const auto traits_of = [&](const std::string& out, const std::string& shard) {
    Expect(1, "convfuzz fuzz --cases 500 --jobs 1 --seed 5 --shard " + shard + " --out " + out +
                  Planted("bias_dropped"));
    return Load(out).backends[0].traits;
  };
  EXPECT_TRUE(traits_of("a", "1/3") == traits_of("b", "1/3"));
  EXPECT_FALSE(Load("a").backends[0].traits == traits_of("c", "3/3"));
  EXPECT_THAT(Expect(1, "convfuzz report a c --out all"), HasSubstr("Shard 2/3 is missing"));
  const Results all = Load("all");
  EXPECT_FALSE(all.complete);
  EXPECT_EQ(all.backends[0].counts.Total(), 1000);
  ASSERT_THAT(all.findings, SizeIs(1));
  EXPECT_EQ(all.findings[0].id, Load("a").findings[0].id);
  Expect(1, "convfuzz repro all");
  Expect(2, "convfuzz report a c --out b");
}

TEST_F(Fuzz, TenFaultsGiveTenFindings) {
  const std::vector<std::string> faults = {
      "even_kernel_same", "groups_ignored",        "bias_dropped",      "weights_transposed",
      "stale_output",     "reflect_as_replicate",  "empty_batch_crash", "output_padding_lost",
      "input_overread",   "first_scale_everywhere"};
  Expect(1, "convfuzz fuzz --cases 10000 --jobs 1 --seed 1 --out run" +
                Planted(fmt::to_string(fmt::join(faults, "+"))));
  const std::vector<Finding> findings = Load("run").findings;
  EXPECT_EQ(findings.size(), 10);
  for (const std::string& fault : faults) {
    const TraitPattern condition = TraitPattern::Parse(planted::FindFault(fault)->condition);
    EXPECT_TRUE(std::ranges::any_of(findings, [&](auto& f) {
      return condition.Matches(TraitsOf(f.minimal));
    })) << fault;
  }
}

TEST_F(Fuzz, FindsXnnpacksSamePaddingBugAndShowsItWithoutConvfuzz) {
  Expect(1,
         "convfuzz fuzz --backend xnnpack:api=subgraph,threads=1 --cases 100000 --jobs 1 --seed 1 "
         "--until padding=same_upper,stride_exceeds_kernel,kind=wrong_values --out run");
  const std::vector<Finding> findings = Load("run").findings;
  const auto same = std::ranges::find_if(findings, [](const Finding& f) {
    return f.triaged && f.minimal.padding.kind == PaddingKind::kSameUpper;
  });
  ASSERT_NE(same, findings.end());
  EXPECT_LE(Elements(same->minimal.inputs[0]), 4);
  const std::string folder = "run/findings/" + same->id;
  EXPECT_THAT(Expect(1, "convfuzz repro " + folder), testing::ContainsRegex("expected +actual"));
  EXPECT_THAT(Read(folder + "/report.md"), HasSubstr("xnn_define_convolution_2d"));
  EXPECT_THAT(Expect(1, "sh " + folder + "/reproduce.sh"), HasSubstr("expected"));
}

TEST_F(Fuzz, AcceptedFindingsAreGreenUntilFixedOrJoinedByANewOne) {
  const std::string faults = "bias_dropped+empty_batch_crash";
  const std::string again =
      "convfuzz fuzz --cases 2000 --jobs 1 --seed 2 --known known.toml --out ";
  Expect(1, "convfuzz fuzz --cases 6000 --jobs 1 --seed 1 --out first" + Planted(faults));
  Write("known.toml", "# Ours.");
  EXPECT_THAT(Expect(0, "convfuzz accept first --known known.toml"), HasSubstr("2 added"));
  EXPECT_THAT(Expect(0, "convfuzz accept first --known known.toml"), HasSubstr("0 added"));
  EXPECT_TRUE(Read("known.toml").starts_with("# Ours.\n"));

  Expect(0, again + "second" + Planted(faults));
  for (const Finding& finding : Load("first").findings) {
    EXPECT_THAT(Read("second/findings/" + finding.id + "/case.json"), HasSubstr("inputs"));
  }
  Expect(0, "convfuzz repro first --known known.toml");

  EXPECT_THAT(Expect(0, again + "fixed" + Planted("bias_dropped")), HasSubstr("is fixed"));
  EXPECT_THAT(Expect(0, again + "elsewhere --backend planted:mode=fma"),
              testing::Not(HasSubstr("is fixed")));
  EXPECT_THAT(Expect(1, again + "worse" + Planted(faults + "+groups_ignored")),
              HasSubstr("1 new, 2 known"));
}

TEST_F(Fuzz, AKilledRunKeepsItsFindingsLeavesNoWorkerAndResumes) {
  // The environment marks this run's processes.
  Expect(0, "export MARK=$PWD; " + StartAndAwait(Planted("bias_dropped"), "\"triaged\":true") +
                "kill -9 $!");
  Expect(0,
         "for i in $(seq 500); do grep -qsa \"MARK=$PWD\" /proc/*/environ || exit 0; sleep 0.02; "
         "done; exit 1");
  const Results killed = Load("run");
  EXPECT_FALSE(killed.complete);
  Expect(1, "convfuzz repro run");
  EXPECT_THAT(Expect(1, "convfuzz fuzz --cases 100 --out run" + Planted("bias_dropped")),
              HasSubstr("Resuming"));
  const Results resumed = Load("run");
  EXPECT_TRUE(resumed.complete);
  EXPECT_EQ(resumed.backends[0].counts.Total(), killed.backends[0].counts.Total() + 100);
  ASSERT_THAT(resumed.findings, SizeIs(1));
  EXPECT_EQ(resumed.findings[0].id, killed.findings[0].id);
  EXPECT_THAT(Expect(2, "convfuzz fuzz --cases 1 --out run" + Planted("")),
              HasSubstr("another --out"));
}

TEST_F(Fuzz, AWorkerThatCannotStartAgainCostsNoFinding) {
  Write("convfuzz.toml",
        "[workers]\nlib = 'if test -e once; then mkdir started || exit; fi; "
        "convfuzz-worker-planted'\n");
  const std::string fuzz =
      "convfuzz fuzz --cases 300 --jobs 1 --seed 1 --out run --backend "
      "lib:mode=plain,faults=bias_dropped";
  Expect(1, fuzz);
  const std::string id = Load("run").findings.at(0).id;
  Expect(3, "touch once && " + fuzz);
  ASSERT_THAT(Load("run").findings, SizeIs(1));
  EXPECT_TRUE(Load("run").Find(id)->IsNew());
  EXPECT_TRUE(exists(At("run/findings/" + id + "/case.json")));
}

TEST_F(Fuzz, AFolderThatIsNoRunIsNotWrittenOver) {
  Write("site/index.html", "mine");
  Write("a.json", kBiasCase);
  for (const std::string command : {"fuzz --cases 1", "repro a.json", "conform --level quick"}) {
    EXPECT_THAT(Expect(2, "convfuzz " + command + " --out site" + Planted("")),
                HasSubstr("index.html"));
  }
  EXPECT_EQ(Expect(0, "ls site; cat site/index.html"), "index.html\nmine");
}

TEST_F(Fuzz, ASuspendedJobIsNoHang) {
  // The environment marks this run's processes. Ctrl-Z stops only the first.
  const std::string all = "$(grep -lsa \"MARK=$PWD\" /proc/*/environ | cut -d/ -f3)";
  Expect(3,
         "MARK=$PWD " + StartAndAwait(Planted("") + "--timeout 0.5 ", "complete") +
             "for who in $! \"" + all + "\" $! \"" + all +
             "\"; do kill -STOP $who; sleep 1; kill -CONT $who; sleep 0.1; done; kill $!; wait $!");
  EXPECT_THAT(Load("run").findings, SizeIs(0));
}

TEST_F(Fuzz, AVariantThatExecutesNothingIsNamedAndIsThree) {
  const std::string idle = "--backend planted:mode=fma,faults=one_element_stride_declined@";
  EXPECT_THAT(Expect(3, "convfuzz fuzz --cases 200 --jobs 1 --seed 1" + Planted("") + idle),
              HasSubstr("nothing executed on mode=fma"));
}

TEST_F(Fuzz, AnInterruptedRunIsNeverGreen) {
  for (const std::string signal : {"INT", "TERM"}) {
    Expect(3, "rm -rf run; " + StartAndAwait(Planted(""), "complete") + "kill -" + signal +
                  " $!; wait $!");
    EXPECT_FALSE(Load("run").complete);
  }
}

TEST_F(Fuzz, TwoRunsCannotShareAFolder) {
  EXPECT_THAT(
      Expect(2, StartAndAwait(Planted(""), "complete") + "convfuzz fuzz --cases 1 --out run" +
                    Planted("") + "; code=$?; kill $!; wait; exit $code"),
      HasSubstr("another run is using"));
}

TEST_F(Fuzz, UntriagedFailuresAreSavedAndLaterTriaged) {
  const std::string fuzz = "convfuzz fuzz --jobs 1 --seed 1 --out run" + Planted("bias_dropped");
  EXPECT_THAT(Expect(1, fuzz + "--cases 500 --no-triage"), HasSubstr("untriaged"));
  const Finding untriaged = Load("run").findings.at(0);
  EXPECT_THAT(Read("run/findings/" + untriaged.id + "/report.md"), HasSubstr("Not confirmed"));
  EXPECT_THAT(Expect(0, "convfuzz accept run --known known.toml"), HasSubstr("0 added"));
  Expect(1, fuzz + "--cases 1");
  ASSERT_THAT(Load("run").findings, SizeIs(1));
  EXPECT_EQ(Expect(0, "ls run/findings"), Load("run").findings[0].id + '\n');
}

TEST_F(Fuzz, AFailedWriteExitsThreeAndLosesNothing) {
  const std::string fuzz =
      "convfuzz fuzz --cases 500 --jobs 1 --seed 1 --out run" + Planted("bias_dropped");
  Expect(1, fuzz);
  const std::string before = Read("run/results.json");
  EXPECT_THAT(Expect(3, "ulimit -f 16; " + fuzz), HasSubstr("cannot write run/results.json"));
  EXPECT_EQ(Read("run/results.json"), before);
}

TEST_F(Fuzz, ResultsSurviveBeingReadAndWrittenAgain) {
  Expect(1, "convfuzz fuzz --cases 1500 --jobs 1 --seed 1 --out run" +
                Planted("output_never_written+empty_batch_crash"));
  EXPECT_EQ(FormatResults(Load("run")), Read("run/results.json"));
}

TEST_F(Fuzz, ACorpusIsReplayedAndPruningLosesNoFeature) {
  const auto files = [&] { return SortedEntries(At("corpus")).size(); };
  const std::string fuzz = "convfuzz fuzz --jobs 1 --seed 1 --corpus corpus --cases 600";
  Expect(0, fuzz + Planted(""));
  const auto features = [&] {
    std::set<uint64_t> all;
    for (const auto& path : SortedEntries(At("corpus"))) {
      const Case c = LoadCase(path);
      if (!c.found_on) continue;
      for (const uint64_t f : FeaturesOf(c, TraitsOf(c), c.found_on->implementation)) all.insert(f);
    }
    return all;
  };
  const std::set<uint64_t> before = features();
  const size_t saved = files();
  Write("corpus/mine.json", kBiasCase);
  Write("corpus/twin.json", kBiasCase);
  Expect(0, "convfuzz prune corpus");
  EXPECT_LT(files(), saved);
  EXPECT_EQ(features(), before);
  EXPECT_EQ(Read("corpus/twin.json"), kBiasCase);

  Write("own/mine.json", kBiasCase);
  Expect(1, "convfuzz fuzz --corpus own --cases 1 --jobs 1 --no-triage --out run" +
                Planted("bias_dropped"));
  EXPECT_EQ(Load("run").findings[0].original.inputs, ParseCase(kBiasCase).inputs);

  Write("corpus/cut.json", "{");
  EXPECT_THAT(Expect(0, fuzz + Planted("")), HasSubstr("cut.json"));
  EXPECT_THAT(Expect(0, "convfuzz prune corpus"), HasSubstr("cut.json"));
  EXPECT_EQ(Read("corpus/cut.json"), "{");
}

TEST_F(Fuzz, OnlyAndSkipAimTheSearch) {
  Expect(0, "convfuzz fuzz --cases 500 --skip bias,depthwise --only grouped" +
                Planted("bias_dropped"));
  Expect(1, "convfuzz fuzz --cases 20 --only bias,depthwise" + Planted("bias_dropped"));
  EXPECT_THAT(
      Expect(2, "convfuzz fuzz --cases 20 --jobs 1 --only forward,transposed" + Planted("")),
      HasSubstr("no generated case"));
}

TEST_F(Fuzz, BadUsageIsTwoAndAnIdleBackendIsThree) {
  for (const std::string flags :
       {"--time -1", "--time nan", "--cases 0", "--cases 1e3", "--seed -1", "--jobs 0",
        "--shard 0/2", "--shard 3/2", "--shard x", "--backend nope", "--backend planted:colour=red",
        "--only nope", "--known absent.toml", "--nope"}) {
    Expect(2, "convfuzz fuzz " + flags);
  }
  Expect(1, "test -e convfuzz-out");
  Expect(3, "convfuzz fuzz --worker false");
  Expect(3, "convfuzz fuzz --backend pytorch --python /nonexistent");
  EXPECT_THAT(
      Expect(3, "convfuzz fuzz --backend xnnpack --cases 20 --only 'dtype=bf16,!impossible'"),
      HasSubstr("no case executed"));
}

}  // namespace
}  // namespace convfuzz

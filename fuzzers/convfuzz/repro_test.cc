// The commands that work on case files.
#include "fuzzers/convfuzz/command_rig.h"
#include "harness/format/json.h"

namespace convfuzz {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Repro = CommandTest;

std::string FoundOnPlanted(const std::string& keys) {
  return std::string(kBiasCase.substr(0, kBiasCase.size() - 1)) + R"(, "found_on": {)" + keys +
         "}}";
}

TEST_F(Repro, ShowsExpectedBesideActualAndWritesARowPerVariant) {
  Write("cases/a.json", kBiasCase);
  Write("cases/README.md", "Not a case.");
  Expect(0, "convfuzz repro --backend planted cases");
  EXPECT_THAT(
      Expect(1, "convfuzz repro cases --out run" + Planted("bias_dropped") +
                    "--backend planted:mode=fma"),
      AllOf(HasSubstr("wrong_values"), HasSubstr("actual"), HasSubstr("the bias was dropped")));
  const Results results = Load("run");
  ASSERT_EQ(results.rows.size(), 2);
  EXPECT_EQ(results.rows[0].finding, results.findings.at(0).id);
  EXPECT_EQ(results.rows[1].verdict, Verdict::kPass);
  EXPECT_THAT(Expect(2, "convfuzz fuzz --cases 1 --out run" + Planted("")), HasSubstr("`repro`"));
}

TEST_F(Repro, PrintsAndRecordsInTheOrderOfTheFilesOnAnyNumberOfJobs) {
  // The first takes longest.
  for (int i = 0; i < 9; ++i) {
    Write(fmt::format("cases/{}.json", i),
          fmt::format(R"({{"inputs": [[1, 8, {}]], "out_channels": 8, "kernel": 3}})",
                      i == 0 ? 50'000 : 3 + i));
  }
  const std::string repro = "convfuzz repro cases" + Planted("");
  EXPECT_EQ(Expect(0, repro + "--jobs 4"), Expect(0, repro + "--jobs 1"));
  Expect(0, repro + "--jobs 4 --out run");
  const Results results = Load("run");
  EXPECT_EQ(results.rows.size(), 9);
  EXPECT_TRUE(std::ranges::is_sorted(results.rows, {}, &Row::name));
}

TEST_F(Repro, RunsWhereTheCaseWasFoundOrSaysThatItCannot) {
  Write("here",
        FoundOnPlanted(R"("backend": "planted", "options": "mode=fma,faults=bias_dropped")"));
  Write("variant", FoundOnPlanted(R"("backend": "planted", "options": "mode=amx")"));
  Write("path",
        FoundOnPlanted(R"("backend": "planted", "options": "mode=fma", "implementation": "amx")"));
  Write("backend", FoundOnPlanted(R"("backend": "../../bin/sh")"));
  EXPECT_THAT(Expect(1, "convfuzz repro here"), HasSubstr("on planted:mode=fma"));
  EXPECT_THAT(Expect(0, "convfuzz repro variant"), HasSubstr("cannot reach planted:mode=amx"));
  EXPECT_THAT(Expect(0, "convfuzz repro path"), HasSubstr("did not reach amx"));
  EXPECT_THAT(Expect(3, "convfuzz repro backend"), HasSubstr("cannot reach"));
}

TEST_F(Repro, TheDebugCommandReplaysTheFailure) {
  Write("it's here.json", kBiasCase);
  EXPECT_THAT(Expect(1, "convfuzz repro --debug it*" + Planted("bias_dropped") +
                            "| sed -n 's/  debug: //; s/gdb -ex run --args//p' | sh"),
              HasSubstr("it's here.json: wrong_values"));
}

TEST_F(Repro, ABadFileIsNamedWithItsKeyBeforeAnythingRuns) {
  Write("good.json", kBiasCase);
  Write("bad.json", R"({"inputs": [[1, 8, 4]], "out_channels": 3, "kernel": 1, "groups": 3})");
  for (const std::string command : {"repro good.json", "minimize", "reference", "traits"}) {
    EXPECT_THAT(Expect(2, "convfuzz " + command + " bad.json"),
                testing::StartsWith("convfuzz: bad.json: groups"));
  }
  Expect(2, "mkdir empty && convfuzz repro empty");
  Expect(2, "convfuzz repro absent.json");
}

TEST_F(Repro, ABadFileInAFolderLeavesTheRestToRun) {
  Write("cases/a.json", "{");
  Write("cases/b.json", kBiasCase);
  EXPECT_THAT(Expect(2, "convfuzz repro cases --out run" + Planted("bias_dropped")),
              AllOf(HasSubstr("cases/a.json"), HasSubstr("cases/b.json: wrong_values")));
  EXPECT_EQ(Load("run").rows.size(), 1);
}

TEST_F(Repro, AWorkerIsAnyCommand) {
  Write("a.json", kBiasCase);
  Expect(
      0,
      "convfuzz repro a.json --worker 'nice convfuzz-worker-planted' --backend planted --out run");
  EXPECT_EQ(Load("run").backends.at(1).name, "planted-2");
}

TEST_F(Repro, MinimizeExplainsAFailureAndLeavesAPassAlone) {
  Write("a.json", kBiasCase);
  EXPECT_THAT(Expect(1, "convfuzz minimize a.json --out run --backend planted:faults=bias_dropped"),
              AllOf(HasSubstr("depthwise convolution with a bias"), HasSubstr("passes with"),
                    HasSubstr("wrong_values, the same on")));
  EXPECT_EQ(Load("run").findings.at(0).minimal.inputs[0], (Dims{1, 2, 1}));
  EXPECT_EQ(Read("a.json"), kBiasCase);
  EXPECT_THAT(Expect(0, "convfuzz minimize a.json" + Planted("")),
              HasSubstr("nothing to minimize"));
}

TEST_F(Repro, ReplaysTheHistoryThatAFindingNeeds) {
  Expect(1, "convfuzz fuzz --cases 200 --jobs 1 --seed 1 --max-findings 1 --out run" +
                Planted("after_transposed"));
  const std::string folder = "run/findings/" + Load("run").findings.at(0).id;
  Expect(1, "convfuzz repro " + folder);
  Expect(0, "cp " + folder + "/case.json alone.json && convfuzz repro alone.json");
}

TEST_F(Repro, ReferencePrintsAHandCalculation) {
  Write("a.json", R"({"inputs": [[1, 1, 3]], "out_channels": 1, "kernel": 2, "padding": "same",
                      "tensors": {"inputs": [[1, 2, 3]], "weight": [10, 1]}})");
  const Json output = ParseJson(Expect(0, "convfuzz reference a.json"))["outputs"][0];
  EXPECT_EQ(output["shape"], (Json{1, 1, 3}));
  EXPECT_EQ(output["values"], (Json{12, 23, 30}));
}

TEST_F(Repro, BackendsSaysWhyOneIsMissing) {
  EXPECT_THAT(Expect(0, "convfuzz backends --python /nonexistent"),
              AllOf(HasSubstr("api=subgraph"), HasSubstr("pytorch is missing")));
}

}  // namespace
}  // namespace convfuzz

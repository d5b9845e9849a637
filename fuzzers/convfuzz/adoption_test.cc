// What a new user meets: the installed command, the config, and an adapter of their own.
#include "fuzzers/convfuzz/command_rig.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;

using Adoption = CommandTest;

TEST_F(Adoption, AnInstallRunsElsewhereAndBuildsTheExampleAdapter) {
  Expect(0, "cmake --install '" CONVFUZZ_BUILD_DIR "' --prefix first && mv first prefix");
  Expect(1, "! grep -rIl '" CONVFUZZ_SOURCE_DIR
            "' prefix && test -z \"$(find prefix -type l)\" && exit 1");
  Expect(0,
         "cp -r '" CONVFUZZ_SOURCE_DIR "/examples/cpp' own && test $(wc -l <own/conv1d.cc) -lt 80");
  const std::string build = "cmake --build own/build --parallel 2";
  Expect(
      0,
      "cmake -S own -B own/build -DCMAKE_PREFIX_PATH=$PWD/prefix -DCMAKE_CXX_COMPILER=" CONVFUZZ_CXX
      " && " +
          build);
  Write("convfuzz.toml", "[workers]\nmine = \"own/build/convfuzz-worker-conv1d\"\n");
  EXPECT_THAT(Expect(0, "prefix/bin/convfuzz backends --check"), HasSubstr("no fault"));
  Expect(0, "prefix/bin/convfuzz-nightly state --cases 500 --seed 1");
  EXPECT_GT(Load("state/last").backends[0].executed, 450);
  if (exists(At("own/build/convfuzz-fuzz-conv1d")))
    Expect(0, "own/build/convfuzz-fuzz-conv1d -runs=100");

  Expect(0, "sed -i 's/ [*] a.dilation//' own/conv1d.cc && " + build +
                " --target convfuzz-worker-conv1d");
  EXPECT_THAT(Expect(1, "prefix/bin/convfuzz backends --check"),
              testing::ContainsRegex("wrong_values.*\n.*dilation"));
}

TEST_F(Adoption, TheConfigNamesWorkersAndKnownIssuesFromItsOwnFolder) {
  Write("team/convfuzz.toml", R"(backends = ["mine:mode=plain,faults=bias_dropped"]
known = ["known.toml"]
jobs = 1
[workers]
mine = "./worker"
)");
  Write("team/known.toml", "");
  Write("case.json", kBiasCase);
  Expect(0, "ln -s \"$(command -v convfuzz-worker-planted)\" team/worker");
  Expect(1, "convfuzz minimize case.json --config team/convfuzz.toml --out run");
  EXPECT_EQ(Load("run").findings[0].backend, "mine");
  Expect(1, "cd team && convfuzz repro ../run");
  Expect(3, "cd team && convfuzz repro ../run --no-config");
  Expect(0, "convfuzz accept run --known team/known.toml");
  Expect(0, "cd team && convfuzz repro ../case.json --known ./known.toml");
  Expect(0, "convfuzz repro case.json --config team/convfuzz.toml");
}

TEST_F(Adoption, ABadConfigNamesItsFault) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"timout = 3", "unknown key \"timout\""},
           {"timeout = nan", "timeout has"},
           {"memory = 1", "a number from 16"},
           {"jobs = 1.5", "an integer"},
           {"known = \"known.toml\"", "a list"},
           {"convfuzz_config = 2", "newer convfuzz"},
           {"[workers]\npython = \"venv/bin/python\"", "move it above"},
           {"[workers]\n\"a:b\" = \"x\"", "letters, digits"},
           {"[[workers]]", "write [workers]"},
           {"python = ", "line 1"}}) {
    Write("convfuzz.toml", text);
    EXPECT_THAT(Expect(2, "convfuzz fuzz"), HasSubstr(message));
  }
  EXPECT_THAT(Expect(2, "convfuzz fuzz --config absent.toml"), HasSubstr("absent.toml"));
}

TEST_F(Adoption, TheCheckSurvivesAWorkerThatIsNone) {
  EXPECT_THAT(Expect(3, "convfuzz backends --check --worker 'echo hello'"), HasSubstr("hello"));
  EXPECT_THAT(Expect(3, "convfuzz backends --check --worker yes"),
              HasSubstr("where a frame should start"));
  EXPECT_THAT(
      Expect(3, R"(convfuzz backends --check --worker "printf 'CVFZ\377\377\377\377%08d' 0; cat")"),
      HasSubstr("past the limits"));
  EXPECT_THAT(Expect(0, "convfuzz backends --check" + Planted("")), HasSubstr("no fault"));
}

}  // namespace
}  // namespace convfuzz

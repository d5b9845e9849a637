// The set-ups for GitHub Actions and ClusterFuzzLite, as far as they can run without either.
#include <fnmatch.h>

#include <set>
#include <sstream>

#include "fuzzers/convfuzz/command_rig.h"
#include "harness/triage/known_issues.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;

class Services : public CommandTest {
 protected:
  static std::string Source(const std::string& name) {
    return ReadFile(CONVFUZZ_SOURCE_DIR "/" + name, 1 << 20);
  }

  std::map<std::string, std::string> Names(const std::string& inputs) {
    std::istringstream lines(Expect(0, "STATE=state SHARD= MERGE=false MATRIX=null " + inputs +
                                           " '" CONVFUZZ_SOURCE_DIR "/ci/github-names'"));
    std::map<std::string, std::string> names;
    for (std::string key; std::getline(lines, key, '=');) std::getline(lines, names[key]);
    return names;
  }
};

TEST_F(Services, EachNightOfAMatrixHasItsOwnReportAndCache) {
  std::set<std::string> reports;
  std::set<std::string> caches;
  for (const std::string inputs : {"", "STATE=a/b", "STATE=a-b", R"(MATRIX='{"isa": "avx"}')",
                                   R"(MATRIX='{"isa": "avx2"}')"}) {
    auto names = Names(inputs);
    EXPECT_TRUE(reports.insert(names["report"]).second && caches.insert(names["cache"]).second)
        << inputs;
    EXPECT_TRUE(IsPlainName(names["report"])) << names["report"];
  }
  EXPECT_EQ(Names("")["cache"], "convfuzz-state");
  for (const auto& [key, name] : Names("")) {
    EXPECT_THAT(Source("action.yml"), HasSubstr("${{ steps.names.outputs." + key + " }}"));
  }
}

TEST_F(Services, AMergeFetchesItsOwnShardsAndNoOthers) {
  auto merge = Names(R"(MERGE=true MATRIX='{"state": "state"}')");
  const auto fetches = [&](const std::string& name) {
    return fnmatch(merge["shards"].c_str(), name.c_str(), 0) == 0;
  };
  auto first = Names(R"(SHARD=1/2 MATRIX='{"shard": "1/2"}')");
  auto second = Names("SHARD=2/2");
  EXPECT_NE(first["shard"], second["shard"]);
  EXPECT_TRUE(fetches(first["shard"]) && fetches(second["shard"]));
  EXPECT_EQ(first["cache"], merge["cache"]);
  EXPECT_FALSE(fetches(Names("STATE=state-shard SHARD=1/2")["shard"]));
  EXPECT_FALSE(fetches(merge["report"]));
}

TEST_F(Services, TheFuzzingProjectNamesItsImagesSystem) {
  const std::string image = Source(".clusterfuzzlite/Dockerfile");
  const size_t tag = image.find(':', image.find("\nFROM ")) + 1;
  EXPECT_THAT(
      Source(".clusterfuzzlite/project.yaml"),
      HasSubstr("\nbase_os_version: " + image.substr(tag, image.find('\n', tag) + 1 - tag)));
}

TEST_F(Services, AFuzzTargetGetsTheKnownIssuesThatItsLibraryShows) {
  // It fails with a bias until the issue "shown" is known, and with a stride whatever is known.
  Write("target", R"(#!/bin/sh
! grep -q stride case.json && { ! grep -q bias case.json || grep -q '"shown"' "$CONVFUZZ_KNOWN"; }
)");
  std::string known = "convfuzz_known_issues = 1\n";
  for (const auto& [id, backend, keys] :
       std::vector<std::array<std::string, 3>>{{"shown", "onednn3", R"(, "bias": true)"},
                                               {"fixed", "onednn", ""},
                                               {"unexplained", "onednn", R"(, "stride": 2)"},
                                               {"shown", "xnnpack", R"(, "bias": true)"}}) {
    known += fmt::format(R"([[issue]]
id = "{}"
backend = "{}"
versions = ["0.1"]
kinds = ["crash"]
families = ["jit"]
trigger = ["bias"]
witness = '{{"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1{}}}'
)",
                         id, backend, keys);
  }
  Write("all.toml", known);
  const std::string script = "python3 '" CONVFUZZ_SOURCE_DIR "/.clusterfuzzlite/known_issues.py' ";
  Expect(0, "chmod +x target && " + script + "all.toml target onednn >kept.toml");
  const std::vector<KnownIssue> kept = LoadKnownIssues(At("kept.toml"));
  ASSERT_EQ(kept.size(), 1);
  EXPECT_EQ(kept[0].id, "shown");
  EXPECT_TRUE(kept[0].AppliesTo({.name = "onednn", .version = "3.1.1"}));
  Write("target", "#!/bin/sh\nexit 3\n");
  Expect(1, "chmod +x target && " + script +
                "'" CONVFUZZ_SOURCE_DIR "/corpus/known-issues.toml' target xnnpack");
  EXPECT_THAT(Source(".clusterfuzzlite/build.sh"), HasSubstr(R"(>"$target.known.toml")"));
}

}  // namespace
}  // namespace convfuzz

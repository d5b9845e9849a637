#include <fmt/format.h>
#include <gmock/gmock.h>

#include "backends/planted/faults.h"
#include "fuzzers/testing/shared_data.h"
#include "fuzzers/testing/test_rig.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/conform/changes.h"
#include "harness/conform/combinations.h"
#include "harness/conform/suite.h"
#include "harness/generate/feedback.h"
#include "harness/generate/generator.h"
#include "harness/import/import.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

constexpr std::string_view kSuiteFile = CONVFUZZ_SOURCE_DIR "/corpus/conformance/suite-1.json";

TEST(Combinations, CountsPairsAndTriplesButNotThoseThatAnEmptyBatchHides) {
  const TraitSet four =
      TraitsNamed(std::vector<std::string>{"forward", "bias", "strided", "grouped"});
  const TraitSet empty = TraitsNamed(std::vector<std::string>{"empty_batch"});
  EXPECT_EQ(Combinations(2, ~TraitSet()).CountNew(four), 6);
  EXPECT_EQ(Combinations(3, ~TraitSet()).CountNew(four), 4);
  EXPECT_EQ(Combinations(2, ~TraitSet()).CountNew(four | empty), 4);
  EXPECT_EQ(Combinations(3, ~TraitSet()).CountNew(four | empty), 6);
}

TEST(Suite, TestsEveryPairAndNearlyEveryTripleThatAnIndependentSearchFinds) {
  const Suite suite = LoadSuite(kSuiteFile);
  Combinations pairs(2, TraitsNamed(suite.traits));
  Combinations triples(3, TraitsNamed(suite.traits));
  std::set<std::string> names;
  for (const NamedCase& c : suite.cases) {
    EXPECT_TRUE(names.insert(c.name).second) << c.name;
    if (IsQuick(c)) pairs.Add(TraitsOf(c.spelled));
    triples.Add(TraitsOf(c.spelled));
  }
  fmt::print("{} pairs, {} triples\n", pairs.Count(), triples.Count());
  const int64_t covered = triples.Count();
  Random random(12345);
  for (int i = 0; i < 60'000; ++i) {
    const Case c =
        i % 2 == 0 ? Generate(random) : Mutate(random.PickFrom(suite.cases).spelled, random);
    if ((TraitsOf(c) & AllFeatures()).any()) continue;
    EXPECT_EQ(pairs.CountNew(TraitsOf(c)), 0) << FormatCase(c);
    triples.Add(TraitsOf(c));
  }
  // The suite has the triples that its derivation found, and a published version cannot grow.
  fmt::print("{} more triples\n", triples.Count() - covered);
  EXPECT_LE(triples.Count() - covered, 10);
}

TEST(Suite, APublishedVersionNeverChanges) {
  EXPECT_EQ(HashText(ReadFile(kSuiteFile, kMaxCaseBytes)), 12817408448589008003U);
}

size_t CountCaught(const std::vector<Case>& cases) {
  return std::ranges::count_if(planted::AllFaults(), [&](const planted::Fault& fault) {
    TestWorker worker("planted", fmt::format("mode=plain,faults={}", fault.name));
    const TraitPattern condition = TraitPattern::Parse(fault.condition);
    // No other case can switch the fault on.
    return std::ranges::any_of(cases, [&](const Case& c) {
      return condition.Matches(TraitsOf(c)) &&
             IsFailure(Checker().CheckOne(c, worker.variants()[0], worker.runner()).verdict);
    });
  });
}

TEST(Suite, CatchesNinePlantedFaultsInTen) {
  std::vector<Case> cases;
  for (const NamedCase& c : LoadSuite(kSuiteFile).cases) {
    if (c.name.starts_with("triple/") || IsQuick(c)) cases.push_back(c.spelled);
  }
  const size_t caught = CountCaught(cases);
  fmt::print("The suite catches {} of {}\n", caught, planted::AllFaults().size());
  EXPECT_EQ(caught, planted::AllFaults().size());
}

// An upper bound on what some shapes catch: the faults that they switch on at all.
size_t CountReached(const std::filesystem::path& folder, const std::string& file_in_each) {
  std::vector<TraitSet> traits;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator(folder)) {
    for (const Layer& layer :
         ImportFile(file_in_each.empty() ? entry : entry / file_in_each, {}).layers) {
      if (layer.conv) traits.push_back(TraitsOf(*layer.conv));
    }
  }
  return std::ranges::count_if(planted::AllFaults(), [&](const planted::Fault& fault) {
    const TraitPattern condition = TraitPattern::Parse(fault.condition);
    return std::ranges::any_of(traits, [&](const TraitSet& t) { return condition.Matches(t); });
  });
}

TEST(Suite, OtherProjectsShapesReachUnderHalfOfThePlantedFaults) {
  const std::filesystem::path data = CONVFUZZ_SHARED_DIR "/data";
  CONVFUZZ_NEED_SHARED(exists(data));
  const size_t onnx = CountReached(data / "onnx-vectors", "model.onnx");
  const size_t benchdnn = CountReached(data / "benchdnn-shapes", "");
  fmt::print("ONNX's vectors reach {}, and benchdnn's shapes {}\n", onnx, benchdnn);
  EXPECT_LT(std::max(onnx, benchdnn), planted::AllFaults().size() / 2);
}

Results RunWith(const std::string& backend, const std::vector<Verdict>& verdicts) {
  Results results{.backends = {{backend}}};
  for (const Verdict verdict : verdicts)
    results.rows.push_back({std::to_string(results.rows.size()), backend, "", verdict});
  return results;
}

TEST(Changes, NameEachWayThatARowCanChange) {
  using enum Verdict;
  using enum ChangeKind;
  const Results before =
      RunWith("old", {kPass, kPass, kPass, kCrash, kCrash, kUnsupported, kCrash, kPass, kPass});
  const Results after = RunWith(
      "new", {kMemory, kUnsupported, kFallback, kPass, kUnsupported, kPass, kMemory, kPass});
  std::vector<std::pair<ChangeKind, std::string>> found;
  for (const Change& change : FindChanges(before, after)) {
    for (const Row* row : change.rows) found.emplace_back(change.kind, row->name);
  }
  EXPECT_EQ(found, (decltype(found){{kNewlyFailing, "0"},
                                    {kNewlyUnsupported, "1"},
                                    {kNewlyFallingBack, "2"},
                                    {kFixed, "3"},
                                    {kNowDeclined, "4"},
                                    {kNewlySupported, "5"},
                                    {kNotRun, "8"}}));
}

TEST(Changes, AnAllowanceAndARejectionAreNoRegression) {
  using enum Verdict;
  const Results before = RunWith("lib", {kPass, kPass, kAllowed, kAllowed});
  const Results after = RunWith("lib", {kRejected, kAllowed, kPass, kFallback});
  std::vector<ChangeKind> kinds;
  for (const Change& change : FindChanges(before, after)) kinds.push_back(change.kind);
  EXPECT_THAT(kinds, testing::ElementsAre(ChangeKind::kNewlyFallingBack, ChangeKind::kNewlyAllowed,
                                          ChangeKind::kNewlyExact));
}

TEST(Changes, AFindingWithNoRowIsOne) {
  const Results before = RunWith("lib", {Verdict::kPass});
  Results after = before;
  after.findings = {{.id = "lib-1", .backend = "lib", .signature = {Verdict::kCrash}}};
  EXPECT_EQ(FindChanges(before, after).at(0).kind, ChangeKind::kNewlyFailing);
}

TEST(Changes, RunsWithNothingInCommonAreAnError) {
  Results other = RunWith("lib", {Verdict::kPass});
  other.rows[0].variant = "isa=sve";
  EXPECT_THROW(FindChanges(RunWith("lib", {Verdict::kPass}), other), InputError);
}

}  // namespace
}  // namespace convfuzz

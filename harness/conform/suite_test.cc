#include "harness/conform/suite.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "backends/planted/faults.h"
#include "fuzzers/testing/shared_data.h"
#include "fuzzers/testing/test_rig.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/conform/combinations.h"
#include "harness/conform/cover.h"
#include "harness/generate/feedback.h"
#include "harness/generate/generator.h"
#include "harness/import/import.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

constexpr std::string_view kSuites = CONVFUZZ_SOURCE_DIR "/corpus/conformance";

const Suite& Latest() {
  static const Suite suite = LoadSuite(kSuites, kLatestSuite);
  return suite;
}

TraitPattern PatternOf(const std::vector<std::string>& terms) { return TraitPattern::Parse(terms); }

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
  const Suite suite = LoadSuite(kSuites, 1);
  Combinations pairs(2, TraitsNamed(suite.traits));
  Combinations triples(3, TraitsNamed(suite.traits));
  for (const NamedCase& c : suite.cases) {
    if (suite.IsQuick(c)) pairs.Add(TraitsOf(c.spelled));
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
  const std::filesystem::path folder = kSuites;
  EXPECT_EQ(HashText(ReadFile(folder / "suite-1.json", kMaxCaseBytes)), 12817408448589008003U);
  EXPECT_EQ(HashText(ReadFile(folder / "suite-2.json", kMaxCaseBytes)), 8087230003995189821U);
  std::string profiles;
  for (const NamedCase& c : LoadSuite(kSuites, 2).cases) profiles += c.profile;
  EXPECT_EQ(HashText(profiles), 5598126479757993574U);
}

TEST(Suite, HasEachEarlierCaseUnderItsNameAndEachDerivedOneInItsProfile) {
  std::map<std::string, Case> cases;
  for (const NamedCase& c : Latest().cases) {
    EXPECT_TRUE(cases.emplace(c.name, c.spelled).second) << c.name;
    for (const std::string level : {"quick/", "full/"})
      EXPECT_EQ(c.name.starts_with(level), c.name.starts_with(level + c.profile + '/')) << c.name;
  }
  for (const NamedCase& c : LoadSuite(kSuites, 1).cases) {
    EXPECT_TRUE(cases[c.name] == c.spelled) << c.name;
    EXPECT_EQ(c.profile, "");
  }
}

TEST(Coverer, StaysInItsRegionAndTriesEachTraitBothWays) {
  const ProfileType& type = AllProfileTypes()[0];
  const Region region{&type, {}, PatternOf({"grouped", "!impossible", "!empty_batch"})};
  const Goal goal{2, TraitsNamed(std::vector<std::string>{"bias", "strided"})};
  Random random(1);
  const Coverer coverer;
  const std::vector<Candidate> cases = coverer.Cover(region, goal, {}, random);
  std::set<std::pair<bool, bool>> seen;
  for (const Candidate& c : cases) {
    EXPECT_EQ(ProfileOf(c.traits), "f32/2d");
    EXPECT_GT(c.spelled.groups, 1);
    seen.emplace(c.spelled.bias, PatternOf({"strided"}).Matches(c.traits));
  }
  EXPECT_EQ(cases.size(), 4);
  EXPECT_EQ(seen.size(), 4);
  EXPECT_TRUE(coverer.Cover(region, goal, cases, random).empty());
}

std::vector<Candidate> CasesOfLevel(std::string_view level) {
  std::vector<Candidate> cases;
  for (const NamedCase& c : Latest().cases) {
    if (level == "full" || Latest().IsQuick(c)) cases.push_back(WithTraits(c.spelled));
  }
  return cases;
}

bool Catches(const std::vector<Candidate>& cases, const planted::Fault& fault) {
  TestWorker worker("planted", fmt::format("mode=plain,faults={}", fault.name));
  const TraitPattern condition = TraitPattern::Parse(fault.condition);
  // No other case can switch the fault on.
  return std::ranges::any_of(cases, [&](const Candidate& c) {
    return condition.Matches(c.traits) &&
           IsFailure(Checker().CheckOne(c.spelled, worker.variants()[0], worker.runner()).verdict);
  });
}

TEST(Suite, CatchesEveryPlantedFaultThatNeedsNoHugeTensor) {
  const std::vector<Candidate> cases = CasesOfLevel("full");
  for (const planted::Fault& fault : planted::AllFaults())
    EXPECT_TRUE(Catches(cases, fault)) << fault.name;
  for (const planted::Fault& fault : planted::ReachFaults())
    EXPECT_EQ(Catches(cases, fault), fault.condition[0] != "size=huge") << fault.name;
}

// Checks the quick level on each fault that a backend of only such cases can have, and counts them.
// Those are the faults that need only traits which such cases have, somewhere in the whole suite.
int ExpectQuickLevelToCatchAllOf(const TraitPattern& backend) {
  std::vector<Candidate> quick = CasesOfLevel("quick");
  std::erase_if(quick, [&](const Candidate& c) { return !backend.Matches(c.traits); });
  TraitSet possible;
  for (const Candidate& c : CasesOfLevel("full")) {
    if (backend.Matches(c.traits)) possible |= c.traits;
  }
  int count = 0;
  for (const planted::Fault& fault : planted::AllFaults()) {
    if (!Includes(possible, TraitPattern::Parse(fault.condition).present)) continue;
    EXPECT_TRUE(Catches(quick, fault)) << fault.name;
    ++count;
  }
  return count;
}

TEST(Suite, TheQuickLevelCatchesEveryFaultOfAPlainF32Backend) {
  EXPECT_EQ(ExpectQuickLevelToCatchAllOf(PatternOf(
                {"dtype=f32", "rank=2", "forward", "!mixed_weights", "!mixed_output", "!followed",
                 "!before=pad", "!layout=channels_first", "!layout=channels_last",
                 "!weight_layout=channels_first", "!weight_layout=channels_last",
                 "!runtime_weights", "!gradients", "!view", "!special_values"})),
            18);
}

TEST(Suite, TheQuickLevelCatchesEveryFaultOfAnF32BackendWithAllThat2dOffers) {
  EXPECT_EQ(ExpectQuickLevelToCatchAllOf(
                PatternOf({"dtype=f32", "rank=2", "!mixed_weights", "!mixed_output"})),
            32);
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

}  // namespace
}  // namespace convfuzz

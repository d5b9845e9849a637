#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "harness/case/case_file.h"
#include "harness/case/validate.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"
#include "harness/generate/large.h"
#include "harness/generate/search.h"
#include "harness/generate/stretch.h"

namespace convfuzz {
namespace {

TEST(Generator, ReachesEveryTraitWithMostlyTinyCases) {
  constexpr int kCases = 20'000;
  Random random(1);
  TraitSet seen;
  int tiny = 0;
  int64_t largest = 0;
  for (int i = 0; i < kCases; ++i) {
    const Case c = Generate(random);
    ASSERT_EQ(FindFlaw(c), std::nullopt) << FormatCase(c);
    seen |= TraitsOf(c);
    tiny += WorkOf(c) <= 40'000 ? 1 : 0;
    largest = std::max(largest, WorkOf(c));
  }
  for (int i = 0; i < 20; ++i) {
    for (const auto grow : {AsLayer, AsHuge}) {
      if (const std::optional<Case> c = grow(Generate(random), random)) seen |= TraitsOf(*c);
    }
  }
  EXPECT_THAT(TraitNames(~seen), testing::IsEmpty());
  EXPECT_GT(tiny, 0.75 * kCases);
  EXPECT_GT(largest, 1'000'000);
  EXPECT_LE(largest, kLargestGeneratedWork);
}

TEST(Generator, TheFirstCasesOfASearchPassEveryUsualTileOnEachAxis) {
  Random random(1);
  Search search(/*guided=*/true);
  Dims largest(5);
  for (int i = 0; i < kStretchTurns; ++i) {
    const Geometry conv = Resolve(search.Next(random, [](auto&) { return 0; })->spelled, 0).conv;
    const Dims sizes = {conv.batch, conv.groups, conv.group_in(), conv.group_out(),
                        conv.axes.back().output};
    std::ranges::transform(largest, sizes, largest.begin(), std::ranges::max);
  }
  EXPECT_THAT(largest, testing::Each(testing::Gt(256)));
}

TEST(Generator, DependsOnTheSeedAlone) {
  Random first(7);
  Random again(7);
  Random other(8);
  const Case c = Generate(first);
  EXPECT_EQ(Generate(again), c);
  EXPECT_NE(Generate(other), c);
}

TEST(Generator, MutationsAndCrossoversSurviveTheirFiles) {
  Random random(2);
  Case c = Generate(random);
  int changed = 0;
  for (int i = 0; i < 3000; ++i) {
    const Case next = i % 3 == 0 ? CrossOver(c, Generate(random), random) : Mutate(c, random);
    ASSERT_EQ(ParseCase(FormatCase(next)), next) << FormatCase(next);
    changed += next != c ? 1 : 0;
    c = next;
  }
  EXPECT_GT(changed, 2700);
}

TEST(Edits, GiveCasesThatSurviveTheirFiles) {
  Random random(3);
  for (int i = 0; i < 30; ++i) {
    const Case c = Generate(random);
    for (const Edit& edit : AllEdits()) {
      const std::optional<Case> edited = Apply(edit, c);
      if (edited) ASSERT_EQ(ParseCase(FormatCase(*edited)), *edited) << FormatCase(*edited);
    }
  }
}

TEST(Search, GivesOnlyWhatTheFilterAdmits) {
  const TraitSet wanted = TraitsNamed(std::vector<std::string>{"transposed", "grouped"});
  Random random(4);
  Search search(/*guided=*/true);
  const auto filter = [&](const TraitSet& traits) { return TraitPattern{wanted}.Misses(traits); };
  for (int i = 0; i < 50; ++i) {
    const Case c = search.Next(random, filter).value().spelled;
    EXPECT_TRUE(c.transposed() && c.groups > 1);
  }
  EXPECT_FALSE(search.Next(random, [](const TraitSet&) { return 1; }));
}

TEST(Search, ReachesACornerThatBlindDrawsDoNot) {
  const TraitPattern corner = TraitPattern::Parse(std::vector<std::string>{
      "rank=3", "dtype=qint16", "batch_large", "pad_mode=circular", "then=batch_norm"});
  Random random(5);
  Search search(/*guided=*/true);
  std::vector<Case> kin;
  for (int i = 0; i < 40; ++i) {
    const auto next = search.Next(random, [&](auto& traits) { return corner.Misses(traits); }, kin);
    if (next) kin.push_back(next->spelled);
  }
  EXPECT_GT(kin.size(), 30);
  for (const Case& c : kin) EXPECT_TRUE(corner.Matches(TraitsOf(c))) << FormatCase(c);
}

TEST(Search, GuidanceCoversMoreTriplesThanBlindDraws) {
  const auto covered = [](bool guided) {
    Random random(6);
    Search search(guided);
    TripleCoverage coverage;
    int64_t count = 0;
    for (int i = 0; i < 100; ++i) {
      const Candidate next = *search.Next(random, [](auto&) { return 0; });
      count += coverage.CountNew(next.traits);
      coverage.Add(next.traits);
    }
    return count;
  };
  const int64_t blind = covered(/*guided=*/false);
  EXPECT_GT(covered(/*guided=*/true), 2 * blind);
}

TEST(Search, ASlowBackendGetsMoreTraitsInLighterCases) {
  // The traits that twenty cases have between them, and how many the average one has.
  const auto traits_tried = [](bool guided, bool frugal) {
    Random random(6);
    Search search(guided);
    search.set_seeking(frugal ? Search::Seeking::kFrugal : Search::Seeking::kFading);
    std::vector<double> uses(AllTraits().size());
    for (int i = 0; i < 20; ++i) {
      const Candidate next = *search.Next(random, [](auto&) { return 0; }, {}, uses);
      for (size_t trait = 0; trait < uses.size(); ++trait)
        uses[trait] += next.traits[trait] ? 1 : 0;
    }
    return std::pair(uses.size() - std::ranges::count(uses, 0),
                     std::reduce(uses.begin(), uses.end()) / 20.0);
  };
  const auto [distinct, each] = traits_tried(/*guided=*/true, /*frugal=*/true);
  EXPECT_GT(distinct, 1.1 * traits_tried(/*guided=*/false, /*frugal=*/false).first);
  EXPECT_LT(each, 0.9 * traits_tried(/*guided=*/true, /*frugal=*/false).second);
}

TEST(FeatureSet, TakesACaseOnlyForANewFeature) {
  const Case c = ParseCase(R"({"inputs": [[1, 1, 4]], "out_channels": 1, "kernel": 2})");
  FeatureSet features;
  EXPECT_TRUE(features.Add(c, TraitsOf(c), "gemm"));
  EXPECT_FALSE(features.Add(c, TraitsOf(c), "gemm"));
  EXPECT_TRUE(features.Add(c, TraitsOf(c), "direct"));
}

TEST(Search, MeetsANarrowAimAtInvalidArgumentsEveryTime) {
  const TraitPattern aim = TraitPattern::Parse(
      std::vector<std::string>{"invalid=kernel", "invalid_zero", "dtype=f32", "rank=2", "!bias"});
  Random random(1);
  Search search(/*guided=*/true);
  search.set_only_invalid(true);
  for (int i = 0; i < 20; ++i) {
    const auto next = search.Next(random, [&](const TraitSet& each) { return aim.Misses(each); });
    EXPECT_TRUE(next && aim.Matches(next->traits));
  }
}

}  // namespace
}  // namespace convfuzz

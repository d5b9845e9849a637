#include "harness/campaign/rare_paths.h"

#include <gtest/gtest.h>

#include "harness/generate/generator.h"

namespace convfuzz {
namespace {

TraitSet Having(const std::vector<std::string>& names) { return TraitsNamed(names); }

// Searches a library that has a second implementation for large float batches, half of the time
// blindly. Returns the traits of the cases that reached that one.
std::vector<TraitSet> ReachingTheRarePath() {
  const auto no_objections = [](const TraitSet&) { return 0; };
  const TraitSet needed = Having({"batch_large", "dtype=f32", "forward"});
  Random random(1);
  RarePaths paths;
  std::vector<TraitSet> reached;
  for (int i = 0; i < 3000; ++i) {
    const bool is_blind = i % 2 == 0 || !paths.Turn(random);
    const std::optional<Candidate> next =
        is_blind ? WithTraits(Generate(random)) : paths.Draw(no_objections, random);
    if (!next) continue;
    const bool is_rare = (next->traits & needed) == needed;
    if (is_rare) reached.push_back(next->traits);
    if (!next->spelled.IsInvalid()) paths.Learn(is_rare ? "rare" : "usual", 0, *next, random);
  }
  return reached;
}

bool AnyHas(const std::vector<TraitSet>& cases, const std::string& trait) {
  return std::ranges::any_of(cases, [&](auto& traits) { return (traits & Having({trait})).any(); });
}

TEST(RarePaths, GiveARareImplementationRareTraits) {
  const std::vector<TraitSet> reached = ReachingTheRarePath();
  EXPECT_GT(reached.size(), 500);
  for (const char* trait :
       {"weight_view", "special=nan", "kernel_large", "pad_negative", "invalid=kernel"})
    EXPECT_TRUE(AnyHas(reached, trait)) << trait;
}

TEST(RarePaths, TurnToAVariantThatReachesTheRarest) {
  Random random(1);
  RarePaths paths;
  const Candidate any = WithTraits(Generate(random));
  paths.Learn("usual", 0, any, random);
  paths.Learn("usual", 1, any, random);
  EXPECT_EQ(paths.Turn(random), std::nullopt);
  paths.Learn("rare", 2, any, random);
  EXPECT_EQ(paths.Turn(random), 2);
  // Draws that come to nothing still use up its turn.
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(paths.Draw([](const TraitSet&) { return 1; }, random));
  EXPECT_NE(paths.Turn(random), 2);
}

}  // namespace
}  // namespace convfuzz

#include "harness/triage/minimize.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/generate/generator.h"
#include "harness/triage/trigger.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

TEST(Minimize, RemovesAllThatThePredicateDoesNotNeed) {
  const Case large = ParseCase(R"({"inputs": [[2, 12, 19, 23], [1, 12, 20, 20]], "out_channels": 8,
      "kernel": [6, 3], "stride": 2, "dilation": [1, 2], "padding": [[1, 2], [0, 3]], "groups": 4,
      "bias": true, "dtype": "quint8", "layout": "channels_last", "then": ["relu"], "seed": 99})");
  const auto fails = [](const Case& c) { return c.groups > 1 && c.kernel[0] % 2 == 0; };
  EXPECT_EQ(Minimize(large, fails),
            ParseCase(R"({"inputs": [[1, 2, 2]], "out_channels": 2, "kernel": 2, "groups": 2})"));
}

TEST(Minimize, KeepsACasePossibleOrImpossible) {
  Random random(5);
  int impossible = 0;
  for (int i = 0; i < 100; ++i) {
    const Case c = Generate(random);
    const Case minimal = Minimize(c, [](const Case&) { return true; });
    EXPECT_EQ(IsPossible(Resolve(minimal)), IsPossible(Resolve(c))) << FormatCase(c);
    EXPECT_LE(Elements(minimal.inputs[0]), 2) << FormatCase(minimal);
    impossible += IsPossible(Resolve(c)) ? 0 : 1;
  }
  EXPECT_GT(impossible, 0);
}

TEST(Minimize, CropsAModelsTensorsAroundTheValueThatItCannotDoWithout) {
  Case layer = ParseCase(R"({"inputs": [[1, 6, 9, 9]], "out_channels": 5, "kernel": 3})");
  layer.tensors = {
      .weight = std::vector(270, 0.5), .inputs = {std::vector(486, 1.0)}, .from_model = true};
  layer.tensors.weight[151] = 0.123;
  const Case minimal = Minimize(
      layer, [](const Case& c) { return std::ranges::count(c.tensors.weight, 0.123) > 0; });
  EXPECT_EQ(minimal.tensors, (ExplicitTensors{.weight = {0.123}, .from_model = true}));
}

TEST(MinimizeSubset, KeepsOnlyTheFlagsThatMatter) {
  const std::vector<bool> kept =
      MinimizeSubset(50, [](const std::vector<bool>& flags) { return flags[7] && flags[41]; });
  EXPECT_TRUE(kept[7] && kept[41]);
  EXPECT_EQ(std::ranges::count(kept, true), 2);
}

Trigger TriggerOf(std::string_view text, const std::function<Probe(const Case&)>& run) {
  return FindTrigger(ParseCase(text), 16, 3, [&](std::span<const Case> cases) {
    std::vector<Probe> probes;
    std::ranges::transform(cases, std::back_inserter(probes), run);
    return probes;
  });
}

TEST(Trigger, ShowsEachTraitByAPassingNeighbour) {
  const Trigger trigger =
      TriggerOf(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 2, "bias": true})",
                [](const Case& c) {
                  const bool even =
                      std::ranges::any_of(c.kernel.values, [](int64_t k) { return k % 2 == 0; });
                  return c.bias && even ? Probe::kFails : Probe::kPasses;
                });
  ASSERT_THAT(trigger.condition.Terms(), ElementsAre("bias", "kernel_even"));
  EXPECT_EQ(trigger.contrasts[0].change, "fails with bias true; passes with default bias");
  EXPECT_EQ(trigger.contrasts[1].passing.kernel[0] % 2, 1);
}

TEST(Trigger, IsNotWidenedByAnotherBugNextDoor) {
  const Trigger trigger = TriggerOf(
      R"({"inputs": [[1, 2, 1]], "out_channels": 2, "kernel": 1, "groups": 2, "bias": true})",
      [](const Case& c) {
        const bool this_bug = c.bias && c.groups > 1;
        const bool other_bug = c.groups == 1 && c.in_channels() > 1 && c.out_channels > 1;
        return this_bug || other_bug ? Probe::kFails : Probe::kPasses;
      });
  EXPECT_THAT(trigger.condition.Terms(), UnorderedElementsAre("bias", "grouped"));
}

TEST(Trigger, CoreLeavesOutWhatOnlyChoosesTheImplementation) {
  const Trigger trigger = TriggerOf(
      R"({"op": "conv_transpose", "inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1, "bias": true})",
      [](const Case& c) {
        if (!c.transposed()) return Probe::kPassesElsewhere;
        return c.bias ? Probe::kFails : Probe::kPasses;
      });
  EXPECT_THAT(trigger.condition.Terms(), ElementsAre("transposed", "bias"));
  EXPECT_THAT(TraitNames(trigger.core), ElementsAre("bias"));
}

TEST(Minimize, ABatchOfCandidatesReachesAsSmallACaseInFarFewerRounds) {
  const TraitSet trigger = TraitsNamed(std::vector<std::string>{"strided", "grouped", "bias"});
  const auto fails = [&](const Case& c) { return Includes(TraitsOf(c), trigger); };
  Random random(3);
  std::array<int, 2> rounds{};
  for (int shrunk = 0; shrunk < 10;) {
    const Case c = Generate(random);
    if (!fails(c)) continue;
    ++shrunk;
    const Case alone = Minimize(c, [&](const Case& one) { return ++rounds[0], fails(one); });
    const Case batched = Minimize(c, 12, [&](std::span<const Case> batch) {
      ++rounds[1];
      std::vector<bool> failed;
      for (const Case& one : batch) failed.push_back(fails(one));
      return failed;
    });
    EXPECT_TRUE(fails(batched));
    EXPECT_LE(Complexity(batched), Complexity(alone) + 3) << FormatCase(batched);
    EXPECT_EQ(Minimize(batched, fails), batched);
  }
  EXPECT_LT(3 * rounds[1], rounds[0]);
}

}  // namespace
}  // namespace convfuzz

#include "harness/triage/bounds.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/triage/cure.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

using testing::ElementsAre;

// The trigger of a bug that `fails` describes, with the cure of its minimal case checked.
Trigger TriggerOf(const std::function<bool(const Case&)>& fails) {
  const Case minimal = Minimize(
      ParseCase(R"({"inputs": [[3, 7, 45]], "out_channels": 99, "kernel": 3, "bias": true})"),
      fails);
  const ProbeCases probe = [&](std::span<const Case> cases) {
    std::vector<Probe> results;
    for (const Case& c : cases) results.push_back(fails(c) ? Probe::kFails : Probe::kPasses);
    return results;
  };
  Trigger trigger = FindTrigger(minimal, 16, 3, probe);
  AddBounds(trigger, minimal, true, probe);
  EXPECT_THAT(CuresOf(minimal, trigger.condition, 3, {}, {}),
              testing::AllOf(testing::Not(testing::IsEmpty()),
                             testing::Each(testing::ResultOf(fails, false))));
  return trigger;
}

TEST(Bounds, AThresholdReplacesTheTraitsThatApproximateIt) {
  const Trigger trigger = TriggerOf([](const Case& c) { return c.bias && c.out_channels >= 65; });
  EXPECT_THAT(trigger.condition.Terms(), ElementsAre("bias", "out_channels>=65"));
  EXPECT_EQ(trigger.contrasts.back().change, "fails from 65, passes at 64");
}

TEST(Bounds, AThresholdIsOnTheSizeThatMatters) {
  EXPECT_THAT(
      TriggerOf([](const Case& c) { return c.out_channels / c.groups >= 21; }).condition.Terms(),
      ElementsAre("out_channels_per_group>=21"));
  EXPECT_THAT(TriggerOf([](const Case& c) {
                return std::ranges::max(ValuesOf(Quantity::kInputSize, c)) >= 40;
              }).condition.Terms(),
              ElementsAre("input_size>=40"));
  EXPECT_THAT(TriggerOf([](const Case& c) {
                return std::ranges::max(ValuesOf(Quantity::kOutputSize, c)) >= 40;
              }).condition.Terms(),
              ElementsAre("output_size>=40"));
}

TEST(Bounds, AModulusIsMeasured) {
  EXPECT_THAT(TriggerOf([](const Case& c) {
                return c.in_channels() / c.groups % 4 == 3;
              }).condition.Terms(),
              ElementsAre("in_channels_per_group%4==3"));
  const auto has_tail = [](const Case& c) {
    const int64_t channels = c.out_channels / c.groups;
    return channels > 16 && channels % 16 != 0;
  };
  EXPECT_THAT(TriggerOf(has_tail).condition.Terms(),
              ElementsAre("out_channels_per_group>=17", "out_channels_per_group%16!=0"));
}

TEST(Bounds, ATraitThatIsExactNeedsNone) {
  EXPECT_THAT(TriggerOf([](const Case& c) {
                return c.bias && c.in_channels() / c.groups > 1;
              }).condition.Terms(),
              ElementsAre("bias", "in_channels_several"));
}

}  // namespace
}  // namespace convfuzz

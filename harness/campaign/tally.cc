#include "harness/campaign/tally.h"

#include <algorithm>

#include "harness/generate/generator.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

// Enough to have nearly every trait that a variant runs.
constexpr int kSampleOfFastVariant = 48;
constexpr int kSampleOfSlowVariant = 3;
constexpr int64_t kLargestSampledWork = 100'000;

}  // namespace

Tally::Tally(const Description& backend, const BackendResults* earlier)
    : results_(BackendResults::Of(backend)), hardware_(backend.Hardware()) {
  if (earlier != nullptr) results_ += *earlier;
  for (const Variant& variant : backend.variants)
    lanes_[variant.options].avoid = AvoidedBy(variant);
}

void Tally::SampleSupport(const Budget& budget) {
  sample_limit_ = budget.IsTight() ? kSampleOfSlowVariant : kSampleOfFastVariant;
  for (const Trial& trial : SupportOn(hardware_)) {
    const auto lane = lanes_.find(trial.options);
    if (lane == lanes_.end()) continue;
    lane->second.sampled_traits |= TraitsOf(trial.spelled);
    ++lane->second.sampled;
  }
}

void Tally::CarrySupport(const Support& support) {
  std::vector<Trial>& trials = SupportOn(support.hardware);
  for (const Trial& trial : support.trials) {
    if (std::ranges::count(trials, trial) == 0) trials.push_back(trial);
  }
}

std::vector<Trial>& Tally::SupportOn(const std::string& hardware) {
  const auto same = std::ranges::find(results_.supported, hardware, &Support::hardware);
  return (same != results_.supported.end() ? *same : results_.supported.emplace_back(hardware))
      .trials;
}

void Tally::Count(const Variant& variant, const Case& c, const TraitSet& traits,
                  const Outcome& outcome) {
  results_.Count(c.dtype, traits, outcome);
  // A variant with a setting added, as for another implementation, has no tally of its own.
  const auto found = lanes_.find(variant.options);
  if (found == lanes_.end()) return;
  Lane& lane = found->second;
  VariantTally& tally = results_.by_variant[variant.options];
  const bool is_done = DoesItsJob(variant, outcome.verdict);
  tally.executed += is_done || IsFailure(outcome.verdict) ? 1 : 0;
  if (expects_every_variant_ && outcome.verdict != Verdict::kRejected &&
      CountHolding(lane.avoid, traits) == 0) {
    ++tally.wanted;
  }
  if (is_done && lane.sampled < sample_limit_ && !Includes(lane.sampled_traits, traits) &&
      c.tensors.empty() && WorkOf(c) <= kLargestSampledWork) {
    lane.sampled_traits |= traits;
    ++lane.sampled;
    SupportOn(hardware_).push_back({c, variant.options});
  }
}

}  // namespace convfuzz

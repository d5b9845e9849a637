#include "harness/campaign/rerun.h"

#include "harness/triage/retrace.h"

namespace convfuzz {

Rerunner::Rerunner(Campaign& campaign, size_t target)
    : campaign_(campaign),
      target_(target),
      patient_(campaign.targets()[target], campaign.limits()),
      impatient_(campaign.targets()[target],
                 Impatient(campaign.limits(), campaign.targets()[target])) {}

std::vector<Variant> Rerunner::VariantsOf(const Case& c) {
  if (!c.found_on || c.found_on->options.empty()) return backend().variants;
  const std::optional<Variant> variant = Retrace(c, backend(), campaign_.checker(), impatient_);
  return variant ? std::vector{*variant} : std::vector<Variant>{};
}

Runner& Rerunner::Fresh(const std::set<Verdict>& kinds) {
  Runner& runner = kinds.contains(Verdict::kHang) ? impatient_ : patient_;
  if (budget().AffordsRestarts()) runner.Restart();
  return runner;
}

Outcome Rerunner::Alone(const Case& c, const Variant& variant, const std::set<Verdict>& kinds) {
  return campaign_.checker().CheckOne(c, variant, Fresh(kinds));
}

}  // namespace convfuzz

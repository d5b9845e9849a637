// Runs stored cases again where they were found, for the checks that open a run.
#pragma once

#include <set>
#include <vector>

#include "harness/campaign/campaign.h"

namespace convfuzz {

// For one target. Not thread-safe.
class Rerunner {
 public:
  Rerunner(Campaign& campaign, size_t target);

  Campaign& campaign() const { return campaign_; }
  size_t target() const { return target_; }
  const Description& backend() const { return campaign_.targets()[target_].description; }

  Budget budget() const { return campaign_.targets()[target_].budget(); }

  // The selected variants that stand for the case's `found_on`; all, if that names none.
  std::vector<Variant> VariantsOf(const Case& c);
  // A worker that has run nothing yet, unless a framework would take too long to start one. It
  // gives up early on a case that is expected to hang.
  Runner& Fresh(const std::set<Verdict>& kinds = {});
  Runner& Used() { return patient_; }
  Outcome Alone(const Case& c, const Variant& variant, const std::set<Verdict>& kinds = {});

 private:
  Campaign& campaign_;
  size_t target_;
  WorkerRunner patient_;
  WorkerRunner impatient_;
};

}  // namespace convfuzz

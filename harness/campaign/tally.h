// Counts one backend's outcomes into its results, and keeps a sample of what each variant executed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/campaign/results.h"
#include "harness/run/budget.h"

namespace convfuzz {

// Not thread-safe.
class Tally {
 public:
  // Adds to `earlier`, if there is one.
  Tally(const Description& backend, const BackendResults* earlier);

  // From here on, the cases are such that every variant should execute some.
  void ExpectEveryVariant() { expects_every_variant_ = true; }
  // From here on, fills the results' `supported`.
  void SampleSupport(const Budget& budget);
  // Keeps what an earlier night sampled, and this one cannot replay.
  void CarrySupport(const Support& support);

  void Count(const Variant& variant, const Case& c, const TraitSet& traits, const Outcome& outcome);

  BackendResults& results() { return results_; }
  const BackendResults& results() const { return results_; }

 private:
  struct Lane {
    std::vector<TraitPattern> avoid;
    TraitSet sampled_traits;
    int sampled = 0;
  };

  std::vector<Trial>& SupportOn(const std::string& hardware);

  BackendResults results_;
  std::string hardware_;
  int sample_limit_ = 0;  // For each variant.
  std::map<std::string, Lane> lanes_;
  bool expects_every_variant_ = false;
};

}  // namespace convfuzz

// Keeps a search from spending its time on what it has already found, without closing any part of
// the space: a trigger is only a guess at where a bug lies, and other bugs may lie there too.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/campaign/campaign.h"

namespace convfuzz {

// For one variant. Not thread-safe.
class Steering {
 public:
  // What was learned of a region lasts as long as it does.
  void Update(const std::vector<Region>& regions, const std::string& variant);

  // The probability with which to run a case. It falls with how often cases in its regions have hit
  // their bug, and with what a hit costs.
  double Admission(const TraitSet& traits) const;

  // `hit` is the id of the finding that the case turned out to be, or empty.
  void Learn(const TraitSet& traits, const std::string& hit);
  // Call it for every case, too. Until a failure has been explained, the traits that all of its
  // kind have shared stand in for its trigger.
  void Suspect(const TraitSet& traits, const Signature& signature, bool is_unexplained);

 private:
  struct Zone {
    TraitPattern trigger;
    double tolerated = 1;  // The share of the zone's cases that may be hits.
    double tries = 1;
    double hits = 0;
  };
  struct Suspicion {
    Zone zone;
    int failures = 0;
  };

  std::map<Signature, Suspicion> suspicions_;
  std::map<std::pair<std::string, std::string>, Zone> zones_;  // By id and trigger.
};

}  // namespace convfuzz

#include "harness/campaign/steering.h"

#include <algorithm>

namespace convfuzz {
namespace {

// A wrong result only wastes its case. A death also costs a new worker, which takes as long as a
// hundred cases, and a hang costs the time limit.
double ToleratedShare(Verdict kind) {
  if (kind == Verdict::kHang) return 1e-4;
  return kind == Verdict::kCrash || kind == Verdict::kMemory ? 0.01 : 0.05;
}

// By then triage has a choice of cases, and they share little by chance.
constexpr int kFailuresToSuspect = 3;

}  // namespace

void Steering::Update(const std::vector<Region>& regions, const std::string& variant) {
  decltype(zones_) zones;
  for (const Region& region : regions) {
    // Until a variant shows the bug itself, only a hang is worth steering it away from.
    const bool seen = region.WasSeenOn(variant);
    Zone zone{.hits = seen ? 1 : region.kind == Verdict::kHang ? 0.01 : 0};
    const std::pair key(region.id, region.trigger.present.to_string());
    if (zones_.contains(key)) zone = zones_[key];
    zone.trigger = region.trigger;
    zone.tolerated = ToleratedShare(region.kind);
    zones[key] = zone;
  }
  zones_ = std::move(zones);
}

double Steering::Admission(const TraitSet& traits) const {
  double chance = 1;
  const auto heed = [&](const Zone& zone) {
    if (zone.hits > 0 && zone.trigger.Matches(traits))
      chance = std::min(chance, zone.tolerated * zone.tries / zone.hits);
  };
  for (const auto& [key, zone] : zones_) heed(zone);
  for (const auto& [signature, suspicion] : suspicions_) {
    if (suspicion.failures >= kFailuresToSuspect) heed(suspicion.zone);
  }
  return chance;
}

void Steering::Learn(const TraitSet& traits, const std::string& hit) {
  for (auto& [key, zone] : zones_) {
    if (!zone.trigger.Matches(traits)) continue;
    ++zone.tries;
    zone.hits += key.first == hit ? 1 : 0;
  }
}

void Steering::Suspect(const TraitSet& traits, const Signature& signature, bool is_unexplained) {
  if (is_unexplained) {
    auto& [zone, failures] = suspicions_[signature];
    if (failures++ == 0 || !zone.trigger.Matches(traits)) {
      const TraitSet shared = failures == 1 ? traits : zone.trigger.present & traits;
      zone = {.trigger = {shared}, .tolerated = ToleratedShare(signature.kind), .tries = 0};
    }
    ++zone.hits;
  } else {
    suspicions_.erase(signature);
  }
  for (auto& [other, suspicion] : suspicions_)
    suspicion.zone.tries += suspicion.zone.trigger.Matches(traits) ? 1 : 0;
}

}  // namespace convfuzz

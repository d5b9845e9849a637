#include "harness/campaign/patrol.h"

#include "harness/generate/generator.h"

namespace convfuzz {
namespace {

constexpr int kVariations = 32;
constexpr size_t kMaxBeatKin = 16;

// A death costs a new worker, and a hang the time limit.
int ShareOf(Verdict kind) {
  if (kind == Verdict::kHang) return 0;
  return IsDeath(kind) ? 64 : 256;
}

}  // namespace

const Region* Patrol::Next(const std::vector<Region>& regions, const std::string& variant,
                           Random& random) {
  std::vector<const Region*> due;
  for (const Region& region : regions) {
    if (region.WasSeenOn(variant) && beats_[region.id].visits < ShareOf(region.kind))
      due.push_back(&region);
  }
  if (due.empty()) return nullptr;
  const Region* next = due[random.Index(due.size())];
  ++beats_[next->id].visits;
  return next;
}

std::optional<Candidate> Patrol::Draw(const Region& region, const Search::Objections& objections,
                                      Random& random) {
  Beat& beat = beats_[region.id];
  std::optional<Candidate> best = search_.Next(random, objections, beat.kin);
  if (!best) {
    beat.visits += ShareOf(region.kind) / 8;
    return std::nullopt;
  }
  const auto new_pairs = [&](const TraitSet& traits) {
    size_t count = 0;
    for (size_t i = 0; i < beat.partners.size(); ++i)
      count += traits[i] ? (traits & ~beat.partners[i]).count() : 0;
    return count;
  };
  size_t most = new_pairs(best->traits);
  for (int i = 0; i < kVariations; ++i) {
    Candidate next = WithTraits(Mutate(best->spelled, random));
    if (objections(next.traits) > 0 || new_pairs(next.traits) <= most) continue;
    most = new_pairs(next.traits);
    best = std::move(next);
  }
  for (size_t i = 0; i < beat.partners.size(); ++i) {
    if (best->traits[i]) beat.partners[i] |= best->traits;
  }
  AddToSample(beat.kin, kMaxBeatKin, best->spelled, random);
  return best;
}

}  // namespace convfuzz

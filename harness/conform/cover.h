// Searches one region of all cases for a few that test its combinations of traits.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/conform/profiles.h"
#include "harness/generate/search.h"

namespace convfuzz {

// The cases of one type that match a pattern, and have no capability but these.
struct Region {
  const ProfileType* type;
  std::vector<const Capability*> capabilities;
  TraitPattern pattern;
};

// Every `size` traits from `among`. A pair counts only if it has one of `anchors`.
struct Goal {
  int size = 2;
  TraitSet among = ~TraitSet();
  TraitSet anchors = ~TraitSet();
};

class Coverer {
 public:
  Coverer();

  // Cases that test what `earlier` ones leave of the goal; none if the region is empty. To lack a
  // bias, a stride or the like counts as a trait too, since libraries have fast paths for that. So
  // does an image with room for the kernel.
  std::vector<Candidate> Cover(const Region& region, const Goal& goal,
                               std::span<const Candidate> earlier, Random& random) const;

 private:
  std::optional<Candidate> AnyIn(const Region& region) const;

  std::vector<Candidate> survey_;
};

}  // namespace convfuzz

// Sends a few varied cases into each region on purpose. Steering keeps the search out of them, and
// a new bug inside a known one's trigger would otherwise wait a long time to be met.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/campaign/campaign.h"
#include "harness/generate/search.h"

namespace convfuzz {

// For one job and backend. Not thread-safe.
class Patrol {
 public:
  // A region that this variant has shown, and that has not had its share of cases; or null.
  const Region* Next(const std::vector<Region>& regions, const std::string& variant,
                     Random& random);

  // A case without objections, with pairs of traits that this region's earlier ones have lacked.
  std::optional<Candidate> Draw(const Region& region, const Search::Objections& objections,
                                Random& random);

 private:
  struct Beat {
    int visits = 0;
    std::vector<Case> kin;
    std::vector<TraitSet> partners = std::vector<TraitSet>(AllTraits().size());  // Of each trait.
  };

  Search search_{/*guided=*/false};
  std::map<std::string, Beat> beats_;  // By id.
};

}  // namespace convfuzz

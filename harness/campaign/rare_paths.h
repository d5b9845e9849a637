// Sends a search back to the implementations that blind draws seldom reach, with the traits that
// each has had least. A bug in one of them otherwise needs two rare things to meet by chance.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/generate/search.h"

namespace convfuzz {

class RarePaths {
 public:
  // `path` computed the case. `variant` is the caller's number for where it ran.
  void Learn(const std::string& path, size_t variant, const Candidate& ran, Random& random);

  // Turns to the path that has had the fewest cases, and returns a variant that reaches it.
  std::optional<size_t> Turn(Random& random);
  // A variation of a case that reached that path, which may well take another.
  std::optional<Candidate> Draw(const Search::Objections& objections, Random& random);

 private:
  struct Example {
    size_t variant = 0;
    Case spelled;
  };
  struct Trail {
    std::vector<Example> examples;
    TraitSet shared;  // By all that reached it, so these may be what it takes.
    // These count what was drawn for it too, or a path that no variation reaches would get all.
    int64_t cases = 0;
    std::vector<int64_t> uses = std::vector<int64_t>(AllTraits().size());

    void Count(const TraitSet& traits);
    double Novelty(const TraitSet& traits) const;
  };

  std::map<std::string, Trail> trails_;
  Trail* current_ = nullptr;
};

}  // namespace convfuzz

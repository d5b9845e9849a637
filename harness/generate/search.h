// Chooses the next cases for one backend, from what earlier ones have had.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "harness/format/names.h"
#include "harness/generate/feedback.h"
#include "harness/tensor/random.h"

namespace convfuzz {

struct Candidate {
  Case spelled;
  TraitSet traits;
};

Candidate WithTraits(Case c);

// The case with a random invalid argument, unless it has one or cannot take that one.
std::optional<Candidate> Invalidated(Case c, Random& random);

// Once the sample has `limit` cases, `c` replaces a random one.
void AddToSample(std::vector<Case>& sample, size_t limit, const Case& c, Random& random);

// The ways in which a search improves on blind draws, as docs/search.md names them.
enum class Guide : uint8_t { kTiles, kAvoiding, kLooking, kRare };
constexpr auto NamesOf(Guide) { return NameList("tiles", "avoiding", "looking", "rare"); }

// Not thread-safe. Its memory is bounded, however long it runs.
class Search {
 public:
  // How many of the caller's rules a case breaks.
  using Objections = std::function<int(const TraitSet&)>;

  // Without guidance it only generates.
  explicit Search(bool guided, std::set<Guide> without = {})
      : guided_(guided), without_(std::move(without)) {}

  bool Uses(Guide guide) const { return guided_ && !without_.contains(guide); }

  // How a case is worked on before it runs, towards traits that no earlier one had together.
  enum class Seeking : uint8_t {
    kNone,    // Running more cases finds as much.
    kFading,  // There will be only so many cases, which cost about what drawing one does.
    kFrugal,  // Every run counts, those that shrink a failure too.
  };
  void set_seeking(Seeking seeking) { seeking_ = seeking; }

  // For a caller that objects to every valid case, so that it need not wait for the rare others.
  void set_only_invalid(bool only) { only_invalid_ = only; }

  // A case with no objections; nothing, if a thousand or so tries find none. `kin` are earlier
  // cases that had none, which help where the rules leave little. `uses` counts, for each trait,
  // the cases that the variant has had with it.
  std::optional<Candidate> Next(Random& random, const Objections& objections,
                                std::span<const Case> kin = {}, std::span<const double> uses = {});

 private:
  void Climb(Candidate& best, int64_t steps, Random& random, const Objections& objections,
             std::span<const double> uses);

  bool guided_;
  std::set<Guide> without_;
  Seeking seeking_ = Seeking::kFading;
  bool only_invalid_ = false;
  int64_t chosen_ = 0;
  int64_t stretches_ = 0;
  TripleCoverage triples_;
  int64_t stale_climbs_ = 0;
  std::vector<Case> novel_;  // A sample of the cases that had a new combination of traits.
};

}  // namespace convfuzz

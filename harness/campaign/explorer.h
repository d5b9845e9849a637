// One job's search of one backend: chooses a batch of cases and a variant, runs them, and learns.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "harness/campaign/campaign.h"
#include "harness/campaign/corpus.h"
#include "harness/campaign/layer_search.h"
#include "harness/campaign/patrol.h"
#include "harness/campaign/rare_paths.h"
#include "harness/campaign/steering.h"
#include "harness/generate/search.h"

namespace convfuzz {

// Which cases the user wants.
struct Aim {
  TraitPattern only;
  std::vector<TraitPattern> skip;
  bool guided = true;
  std::set<Guide> without;

  // How far a case is from being wanted.
  int Misses(const TraitSet& traits) const;
};

// Make and use one on the same thread.
class Explorer {
 public:
  // Grants up to the number of cases asked for.
  using Allowance = std::function<size_t(size_t wanted)>;

  Explorer(Campaign& campaign, size_t target, const Checker& checker, const Aim& aim, Random random,
           Allowance allowance);
  Explorer(const Explorer&) = delete;
  Explorer& operator=(const Explorer&) = delete;
  ~Explorer();

  // Starts from what `corpus` holds, and adds to it. Replays this job's part of it among new cases.
  void Resume(Corpus& corpus, int job, int jobs);

  // Will run some of another backend's latest cases, whose right answers the oracle still has.
  void Borrow(const Explorer& other);

  // Runs one batch on the variant that has had the least: time if `by_time`, else batches. Returns
  // false if no variant has a case that is within the aim.
  bool Step(bool by_time);
  bool HasTriedEveryVariant() const {
    return std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.spent > 0; });
  }

 private:
  struct Lane {
    const Variant* variant;
    std::vector<TraitPattern> avoid;
    Steering steering;
    double spent = 0;
    LayerSearch layers;
    std::vector<Case> kin;  // Some of its recent cases.
    std::vector<double> uses =
        std::vector<double>(AllTraits().size());  // Its cases with each trait.
    std::vector<const Candidate*> replays;        // From the corpus, and not yet run.
  };

  Search::Objections ObjectionsOf(const Lane& lane, bool heed_hints);
  void AddPatrols(const Lane& lane, std::vector<Candidate>& batch);
  bool SeeksRarePaths() const;
  std::vector<Candidate> Choose(Lane& lane);
  std::vector<Outcome> Run(Lane& lane, const Variant& variant, std::vector<Candidate>& batch,
                           bool list_alternatives);
  // A case of the size that `grow` gives, within the aim and the hints.
  std::optional<Candidate> DrawLarge(const Lane& lane, std::optional<Case> (*grow)(Case, Random&));
  // Runs one large case. Returns false if none was found.
  bool StepLarge(Lane& lane);
  void StepSmall(Lane& lane, std::vector<Candidate> batch);
  // Runs a batch for a rare implementation, if that is due.
  bool StepRare();
  void TryAlternatives(Lane& lane, std::span<const Candidate> batch,
                       std::span<const Outcome> outcomes);

  Campaign& campaign_;
  size_t target_;
  const Description& backend_;
  const Checker& checker_;
  const Aim& aim_;
  Random random_;
  Allowance allowance_;
  WorkerRunner runner_;
  Search search_;
  Budget budget_;  // As of the latest step.
  Corpus* corpus_ = nullptr;
  std::vector<Lane> lanes_;
  std::vector<Candidate> latest_;  // Those of the last batch that were new.
  std::vector<Candidate> borrowed_;
  // In seconds, or in batches where the run is counted in cases.
  double spent_on_layers_ = 0;
  double spent_on_rare_ = 0;
  double spent_ = 0;
  size_t empty_steps_ = 0;  // In a row.
  int64_t generation_ = -1;
  std::vector<Region> regions_;
  Patrol patrol_;
  RarePaths rare_;
  std::map<std::string, int64_t> alternative_uses_;
};

}  // namespace convfuzz

// What the jobs of one run share: its counts, its findings, the failures that wait for triage, and
// its clock. Whatever chooses the cases (a search, a suite, one file) feeds outcomes in here.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "harness/campaign/backlog.h"
#include "harness/campaign/results.h"
#include "harness/campaign/tally.h"
#include "harness/triage/ledger.h"
#include "harness/worker/stopwatch.h"

namespace convfuzz {

struct Headline {
  double seconds = 0;
  int64_t cases = 0;
  int64_t failures = 0;
  size_t findings = 0;  // New ones.
  size_t waiting = 0;
};

// Both are called on the thread that runs the campaign.
struct Observer {
  std::function<void(const Results&)> save;
  std::function<void(const Headline&)> show;
};

// Where a finding or a known issue lies, for the search to steer by.
struct Region {
  std::string id;
  TraitPattern trigger;
  Verdict kind = Verdict::kPass;  // The costliest that it shows as.
  bool may_damage = false;
  std::set<std::string> variants;

  bool WasSeenOn(const std::string& variant) const {
    return std::ranges::any_of(
        variants, [&](const std::string& options) { return options.starts_with(variant); });
  }
};

// What the test of cause made of a failure.
struct Placement {
  std::string id;  // Of its finding, if it has one.
  bool known = false;
  bool verified = false;
  std::optional<Failure> unexplained;  // Otherwise, what is to be triaged.
};

// Thread-safe. `target` is always an index into the targets.
class Campaign {
 public:
  // `results` holds the counts to add to, and no findings. Its last sitting is this one.
  Campaign(std::span<const Target> targets, const Oracle& oracle, Limits limits, Results results,
           Stopwatch clock, Observer observer);

  std::span<const Target> targets() const { return targets_; }
  const Oracle& oracle() const { return oracle_; }
  const Limits& limits() const { return limits_; }
  double seconds() const { return clock_.Seconds(); }

  // Runs `job` on `jobs` threads, and saves the results as they change. A job ends quietly when it
  // is interrupted. Any other exception stops them all and is thrown here.
  void RunJobs(int jobs, const std::function<void(int job)>& job);
  // Says when the run has found what the user wanted. Call it before RunJobs.
  void SetGoal(std::function<bool(const Campaign&)> goal) { goal_ = std::move(goal); }
  // Interrupts every job.
  void Stop() { stopped_ = true; }

  // Records what a known issue's witness showed, and lets the issue excuse failures if it may.
  void Excuse(const KnownIssue& issue, KnownCheck check);
  // Takes up a finding of an earlier run as it is. Its backend need not be a target.
  void Restore(Finding finding);

  // Calls `change` with the target's tally.
  void WithTally(size_t target, const std::function<void(Tally&)>& change);
  void Count(size_t target, const Variant& variant, const Case& c, const TraitSet& traits,
             const Outcome& outcome);
  void CountRestarts(size_t target, double seconds);
  void AddRows(std::vector<Row> rows);

  // Tests a failure's cause, with cures on `runner`, and counts it towards that finding.
  Placement Place(size_t target, const Failure& failure, Runner& runner);
  // The same, but leaves a failure that is new for TriageNext. Returns the finding's id, if any.
  std::string PlaceOrDefer(size_t target, const Failure& failure, Runner& runner);
  void Defer(size_t target, Failure failure);
  // Triages a failure, defers the other bugs met on the way, and returns its finding's id.
  // `known` names the issue that explains it, if the user has asked for it all the same.
  std::string WorkUp(size_t target, const Failure& failure, const std::string& known = "");
  // Keeps a finding that was made elsewhere, and returns its id.
  std::string Keep(Finding finding);
  // Triages one deferred failure. Returns false if none is left for this job.
  bool TriageNext();

  // Changes whenever Regions may.
  int64_t generation() const { return generation_; }
  std::vector<Region> Regions(size_t target) const;
  int64_t CountFindings(const std::function<bool(const Finding&)>& holds) const;
  Headline headline() const;
  Results Snapshot() const;

 private:
  void MarkProgress();
  // Also says whether another attempt is of no use.
  std::pair<std::string, bool> TriageOnce(size_t target, const Failure& failure,
                                          const std::string& known);
  // These need the lock.
  std::shared_ptr<const Causes> CausesOn(size_t target) const;
  void Changed();

  std::span<const Target> targets_;
  const Oracle& oracle_;
  Limits limits_;
  Stopwatch clock_;
  Observer observer_;
  std::function<bool(const Campaign&)> goal_;
  double earlier_seconds_ = 0;
  std::atomic<bool> stopped_ = false;
  std::atomic<int64_t> generation_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  bool unsaved_ = true;
  Results results_;  // Without the findings and the backends.
  std::vector<Tally> tallies_;
  Ledger ledger_;
  Backlog backlog_;
  mutable std::map<size_t, std::shared_ptr<const Causes>> causes_;  // Of the ledger as it is.
};

}  // namespace convfuzz

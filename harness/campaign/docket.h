// A run's failures, from the test of their cause through triage to findings.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "harness/campaign/backlog.h"
#include "harness/campaign/results.h"
#include "harness/triage/ledger.h"

namespace convfuzz {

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
class Docket {
 public:
  // What it needs of the run around it.
  struct Run {
    std::function<double()> seconds;  // Since its first sitting began.
    std::function<void()> changed;
    std::function<void()> stop;
  };

  Docket(std::span<const Target> targets, const Checker& checker, const Limits& limits, Run run)
      : targets_(targets), checker_(checker), limits_(limits), run_(std::move(run)) {}

  // Says when the run has found what the user wanted. Call it before any job starts.
  void SetGoal(std::function<bool(const Docket&)> goal) { goal_ = std::move(goal); }
  // Likewise. Findings then get no survey of the cases around them.
  void SkipSurveys() { surveys_ = false; }
  // Records what a known issue's witness showed, and lets the issue excuse failures if it may.
  void Excuse(const KnownIssue& issue, KnownCheck check);
  // Takes up a finding of an earlier run as it is. Its backend need not be a target.
  void Restore(Finding finding);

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
  // Gives one deferred failure a report that can be filed. Returns false if none needs one.
  bool SketchNext();

  // Changes whenever Regions may.
  int64_t generation() const { return generation_; }
  std::vector<Region> Regions(size_t target) const;
  int64_t CountFindings(const std::function<bool(const Finding&)>& holds) const;
  size_t CountWaiting() const;
  // Adds its findings and its checks of known issues, and brings the rows' findings up to date.
  void AddTo(Results& results) const;

 private:
  // Also says whether another attempt is of no use.
  std::pair<std::string, bool> TriageOnce(size_t target, const Failure& failure,
                                          const std::string& known);
  // These need the lock.
  std::shared_ptr<const Causes> CausesOn(size_t target) const;
  void Changed();

  std::span<const Target> targets_;
  const Checker& checker_;
  const Limits& limits_;
  Run run_;
  std::function<bool(const Docket&)> goal_;
  bool surveys_ = true;
  std::atomic<int64_t> generation_ = 0;

  mutable std::mutex mutex_;
  std::vector<KnownCheck> checks_;
  Ledger ledger_;
  Backlog backlog_;
  mutable std::map<size_t, std::shared_ptr<const Causes>> causes_;  // Of the ledger as it is.
};

}  // namespace convfuzz

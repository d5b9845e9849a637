// One run: its jobs, its clock and its checkpoints. Whatever chooses the cases (a search, a suite,
// one file) gives outcomes to its scoreboard and failures to its docket.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>

#include "harness/campaign/docket.h"
#include "harness/campaign/results.h"
#include "harness/campaign/scoreboard.h"
#include "harness/system/stopwatch.h"

namespace convfuzz {

struct Headline {
  double seconds = 0;
  int64_t cases = 0;
  int64_t failures = 0;
  size_t findings = 0;  // New ones.
  size_t waiting = 0;
  std::string step;  // If set, it says more than the counts of cases.
};

// Both are called on the thread that runs the campaign.
struct Observer {
  std::function<void(const Results&)> save;
  std::function<void(const Headline&)> show;
};

// Thread-safe.
class Campaign {
 public:
  // `results` holds the counts to add to, and no findings. Its last sitting is this one.
  Campaign(std::span<const Target> targets, const Checker& checker, Limits limits, Results results,
           Stopwatch clock, Observer observer);

  std::span<const Target> targets() const { return targets_; }
  const Checker& checker() const { return checker_; }
  const Limits& limits() const { return limits_; }
  double seconds() const { return clock_.Seconds(); }

  // Runs `job` on `jobs` threads, and saves the results as they change. A job ends quietly when it
  // is interrupted. Any other exception stops them all and is thrown here.
  void RunJobs(int jobs, const std::function<void(int job)>& job);
  // Interrupts every job.
  void Stop() { stopped_ = true; }

  Docket& docket() { return docket_; }
  Scoreboard& scoreboard() { return scoreboard_; }

  Headline headline() const;
  Results Snapshot() const;

 private:
  // Saves the results as they change, and shows them, while `running` says so.
  void Watch(const std::atomic<int>& running);
  void Wake();
  void MarkProgress();

  std::span<const Target> targets_;
  const Checker& checker_;
  Limits limits_;
  Stopwatch clock_;
  Observer observer_;
  Results results_;  // Without what the scoreboard and the docket hold.
  double earlier_seconds_;
  Scoreboard scoreboard_;
  Docket docket_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> unsaved_ = true;
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace convfuzz

// A run's counts and rows, which all its jobs add to.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "harness/campaign/tally.h"
#include "harness/run/worker_runner.h"

namespace convfuzz {

// Thread-safe. `target` is always an index into the targets.
class Scoreboard {
 public:
  // Goes on from the backends and the rows of `earlier`, and takes them out of it.
  Scoreboard(std::span<const Target> targets, Results& earlier);

  void WithTally(size_t target, const std::function<void(Tally&)>& change);
  void Count(size_t target, const Variant& variant, const Case& c, const TraitSet& traits,
             const Outcome& outcome);
  void CountRestarts(size_t target, double seconds);
  void AddRows(std::vector<Row> rows);
  void AddWhole(WholeRun run);
  // Says what the run is busy with, for the progress line.
  void SetStep(std::string step);
  std::string step() const;
  // Adds a point to the target's curve of progress.
  void MarkProgress(size_t target, double seconds, int64_t findings);

  // Of all targets: the cases, and those that failed.
  std::pair<int64_t, int64_t> Totals() const;
  void AddTo(Results& results) const;

 private:
  mutable std::mutex mutex_;
  std::vector<Tally> tallies_;
  std::vector<Row> rows_;
  std::vector<WholeRun> whole_;
  std::string step_;
};

}  // namespace convfuzz

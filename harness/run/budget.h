// How many runs a backend can afford, going by what its runs have cost.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <vector>

namespace convfuzz {

// Each use says how many seconds its runs are worth, and between which numbers they must stay. Most
// backends are far from the edge, so that a machine's load does not change what a seed does.
struct Budget {
  double case_seconds = 0;
  double start_seconds = 0;  // From a new process to the end of its first case.

  int Runs(double seconds, int fewest, int most) const {
    return Affords(most, seconds) ? most
                                  : std::max(fewest, static_cast<int>(seconds / case_seconds));
  }
  bool Affords(int runs, double seconds) const { return runs * case_seconds <= seconds; }
  // Whether a case takes too long to be run by the hundred, as where each is compiled.
  bool IsTight() const { return !Affords(100, 25); }
  // Whether each failure can have a new process.
  bool AffordsRestarts() const { return start_seconds <= 4 && !IsTight(); }
};

// The median of the latest measurements. Thread-safe.
class CostMeter {
 public:
  void AddCase(double seconds) { Add(cases_, seconds); }
  void AddStart(double seconds) { Add(starts_, seconds); }
  // A process's first, which pays for its warm-up too.
  void AddFirstCase(double seconds) { Add(first_cases_, seconds); }
  // Until later cases have run, their cost is guessed from a first one's, or else from a start's.
  Budget budget() const;

 private:
  void Add(std::vector<double>& latest, double seconds);

  mutable std::mutex mutex_;
  std::vector<double> cases_;
  std::vector<double> first_cases_;
  std::vector<double> starts_;
};

}  // namespace convfuzz

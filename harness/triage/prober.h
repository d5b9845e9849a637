// Runs cases near one failure, under the conditions in which that repeats, and says whether each
// fails in the same way. It keeps the other failures that it meets.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "harness/run/worker_runner.h"
#include "harness/system/stopwatch.h"
#include "harness/triage/attribution.h"
#include "harness/triage/trigger.h"

namespace convfuzz {

// How many runs each step of triage may spend.
struct Effort {
  int confirmations;  // That must all fail for a failure to count as steady.
  int rate_runs;      // For a failure that is not.
  int tries_per_trait;
  int reviews;
  int refills;  // Of a neighbour that passes.
  int survey_rounds;
  size_t survey_cases;  // In each round.

  static Effort For(const Budget& budget, Verdict kind);
};

// The same case with other data.
Case Reseeded(Case c, uint64_t step);

class Prober {
 public:
  // The arguments must outlive it.
  Prober(const Failure& failure, const Target& target, const Checker& checker, const Limits& limits,
         const Causes& causes);

  // Finds the conditions under which the failure repeats. Returns how often it then does.
  double Confirm(const Case& c);
  // The share of new workers in which `c` fails.
  double MeasureRate(const Case& c);
  // From here on each case gets a new worker. Returns false if each already did.
  bool Isolate() { return !std::exchange(fresh_, true); }

  // Each step has so long, after which no probe says anything.
  void StartStep() { step_ = {}; }
  bool IsOutOfTime() const;

  bool StillFails(const Case& c) { return ProbeAll({&c, 1})[0] == Probe::kFails; }
  std::vector<bool> WhichFail(std::span<const Case> cases);
  // How many candidates are worth trying at once.
  size_t Width() const;
  // With only a few small numbers, a wrong computation often gives the right answer by luck.
  std::vector<Probe> ProbeWithMoreData(std::span<const Case> cases);
  // Runs `c` until it fails in the same way, against the plain reference.
  Evidence Examine(const Case& c);

  bool IsSame(const Outcome& outcome) const { return Signature::Of(outcome) == failure_.signature; }
  void Note(Failure other);
  std::vector<Failure> TakeOthers();

  const Budget& budget() const { return budget_; }
  const Effort& effort() const { return effort_; }
  const std::vector<Trial>& history() const { return history_; }
  bool is_flaky() const { return repeats_ > 1; }
  // It fails every time, in any worker.
  bool is_steady() const { return !fresh_ && repeats_ == 1; }
  Runner& runner() { return runner_; }
  Runner& patient() { return patient_; }

 private:
  Outcome CheckFresh(const Case& c, Runner& runner);
  std::vector<Trial> LikelyDamage() const;
  bool FindHistory(const Case& c);
  void Note(const Outcome& outcome);
  Probe Classify(const Outcome& outcome);
  std::vector<Probe> ProbeAll(std::span<const Case> cases);

  const Failure& failure_;
  const Checker& checker_;
  const Causes& causes_;
  size_t batch_;
  Budget budget_;
  Effort effort_;
  WorkerRunner patient_;
  WorkerRunner impatient_;
  WorkerRunner& runner_;
  Stopwatch step_;
  double model_seconds_ = 0;  // Of one run of the failure, if it holds a model's tensors.
  std::vector<Trial> history_;
  bool fresh_ = false;  // Each candidate gets a new worker, and the history.
  int repeats_ = 1;
  std::map<Signature, Failure> others_;
};

}  // namespace convfuzz

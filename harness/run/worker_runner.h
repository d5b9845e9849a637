// Runs problems on a backend's worker processes: long-lived, and restarted after a death.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "harness/process/process.h"
#include "harness/run/budget.h"
#include "harness/run/runner.h"

namespace convfuzz {

// A backend as the user selected it: `description.variants` holds only the chosen ones.
struct Target {
  Command command;
  Description description;
  std::string shell_line;  // The command as a user would type it, if it takes `--replay`.
  std::shared_ptr<CostMeter> costs = std::make_shared<CostMeter>();

  Budget budget() const { return costs->budget(); }
  const std::string& name() const { return description.name; }
};

// Starts the worker and asks. Throws HarnessError, with the end of stderr, if it does not answer.
Description Describe(const Command& command, std::string_view options, const Limits& limits);

// Not thread-safe: each job has its own.
class WorkerRunner : public Runner {
 public:
  // `target` must outlive the runner.
  WorkerRunner(const Target& target, Limits limits);

  // Throws HarnessError if the worker fails at it.
  std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                   const Expectation& expected) override;
  void Restart() override { workers_.clear(); }
  bool Batches() const override { return target_.description.batch > 1; }
  void Restart(const Variant& variant) { workers_.erase(variant.process); }

  // Time spent on requests that ended in a death, and on starting workers.
  double restart_seconds() const { return restart_seconds_; }

 private:
  struct Worker {
    std::unique_ptr<Process> process;
    std::shared_ptr<std::vector<Trial>> log;
    std::optional<double> start_seconds;  // Until it has run its first case.
  };

  // Throws HarnessError if the worker cannot be started.
  std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) override;
  std::unique_ptr<Process> Start() const;
  Worker& Started(const Variant& variant);
  // Runs tasks, `batch` to a request, until a death. Returns how many it settled.
  size_t RunUntilDeath(const Variant& variant, std::span<const Task> tasks, size_t batch,
                       std::span<Execution> executions);
  double TimeLimit(std::span<const Task> tasks) const;

  const Target& target_;
  Limits limits_;
  std::map<std::string, Worker> workers_;  // By Variant::process.
  double restart_seconds_ = 0;
};

}  // namespace convfuzz

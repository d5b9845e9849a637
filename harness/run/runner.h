// The driver's side of a backend: problems go in, and what happened comes out, unjudged.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "harness/worker/execution.h"

namespace convfuzz {

// Thrown by a runner that was told to stop, as by Ctrl-C or the end of `--time`.
struct Interrupted : std::exception {};

class Runner {
 public:
  virtual ~Runner() = default;
  // One execution per task. A death costs only the task that caused it. A task that needs a feature
  // which the variant lacks never reaches the backend.
  std::vector<Execution> Execute(const Variant& variant, std::span<const Task> tasks);
  virtual std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                           const Expectation& expected) = 0;
  // Makes the next task the first of its process, where there is one to end.
  virtual void Restart() {}
  // Whether the tasks of one call may share a model.
  virtual bool Batches() const { return false; }

 protected:
  virtual std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) = 0;
};

}  // namespace convfuzz

// The driver's side of a backend: problems go in, and what happened comes out, unjudged.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/worker/backend.h"

namespace convfuzz {

// The values that a framework rounds a tensor to.
struct Grid {
  Quantization quantization;
  double min = 0;  // In codes.
  double max = 0;
};

// Where a framework that chooses its own scales rounds. What is unset stays a float.
struct ChosenQuantization {
  struct AtStep {
    std::optional<Grid> input;
    std::optional<Grid> operand;
  };
  std::optional<Grid> input;
  std::optional<Grid> weight;
  std::optional<Grid> output;
  std::vector<AtStep> steps;
};

struct Task {
  const Problem* problem;
  std::vector<size_t> inputs;  // Which to run, in order.
  bool list_alternatives = false;
};

// A case and the options that it ran with.
struct Trial {
  Case spelled;
  std::string options;

  bool operator==(const Trial&) const = default;
};

// The latest trials that a process ran before some task. The log only grows, on the thread of the
// runner that made it, so another thread needs a Copy.
struct History {
  std::shared_ptr<const std::vector<Trial>> log;
  size_t count = 0;

  std::vector<Trial> Trials() const {
    return log ? std::vector(log->begin(), log->begin() + count) : std::vector<Trial>{};
  }
  static History Of(std::vector<Trial> trials) {
    const size_t count = trials.size();
    return {std::make_shared<const std::vector<Trial>>(std::move(trials)), count};
  }
  History Copy() const { return Of(Trials()); }
};

enum class Ending : uint8_t { kAnswered, kCrashed, kHung };

struct Execution {
  struct Run {
    std::vector<Tensor> outputs;
    Path path;
  };

  Ending ending = Ending::kAnswered;
  Status status = Status::kOk;  // A death at a guard page or the memory limit has kMemory.
  std::string stage = "prepare";
  std::string reason;
  Path path;  // The latest.
  bool delegated = true;
  std::optional<Numerics> numerics;
  std::optional<ChosenQuantization> quantization;
  std::vector<std::string> alternatives;
  std::vector<Run> runs;
  std::string log;  // The end of stderr, after a death.
  History history;

  bool ok() const { return ending == Ending::kAnswered && status == Status::kOk; }
};

// Thrown by a runner that was told to stop, as by Ctrl-C or the end of `--time`.
struct Interrupted : std::exception {};

class Runner {
 public:
  virtual ~Runner() = default;
  // One execution per task. A death costs only the task that caused it.
  virtual std::vector<Execution> Execute(const Variant& variant, std::span<const Task> tasks) = 0;
  virtual std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                           const Expectation& expected) = 0;
  // Makes the next task the first of its process, where there is one to end.
  virtual void Restart() {}
};

}  // namespace convfuzz

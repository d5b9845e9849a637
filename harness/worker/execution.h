// A task for a backend, and what happened to it, unjudged.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/worker/backend.h"

namespace convfuzz {

// The values that a framework rounds a tensor to.
struct Grid {
  Quantization quantization;
  double min = 0;  // In codes.
  double max = 0;

  static constexpr auto Schema() {
    return std::tuple(Key("min", &Grid::min, Presence::kRequired),
                      Key("max", &Grid::max, Presence::kRequired));
  }
};

// Where a framework that chooses its own scales rounds. What is unset stays a float.
struct ChosenQuantization {
  struct AtStep {
    std::optional<Grid> input;
    std::optional<Grid> operand;

    static constexpr auto Schema() {
      return std::tuple(Key("input", &AtStep::input), Key("operand", &AtStep::operand));
    }
  };
  std::optional<Grid> input;
  std::optional<Grid> weight;
  std::optional<Grid> output;
  std::vector<AtStep> steps;

  static constexpr auto Schema() {
    return std::tuple(
        Key("input", &ChosenQuantization::input), Key("weight", &ChosenQuantization::weight),
        Key("output", &ChosenQuantization::output), Key("steps", &ChosenQuantization::steps));
  }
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

    static constexpr auto Schema() {
      return std::tuple(Key("outputs", &Run::outputs, Presence::kRequired),
                        Key("path", &Run::path));
    }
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

  // What a worker says of it.
  static constexpr auto Schema() {
    return std::tuple(Key("status", &Execution::status, Presence::kRequired),
                      Key("reason", &Execution::reason), Key("stage", &Execution::stage),
                      Key("path", &Execution::path), Key("delegated", &Execution::delegated),
                      Key("numerics", &Execution::numerics),
                      Key("quantization", &Execution::quantization),
                      Key("alternatives", &Execution::alternatives), Key("runs", &Execution::runs));
  }
  bool ok() const { return ending == Ending::kAnswered && status == Status::kOk; }
};

}  // namespace convfuzz

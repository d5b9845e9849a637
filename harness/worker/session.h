// Takes one problem through an adapter: inside its worker, its libFuzzer target, or a debugger.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "harness/worker/execution.h"

namespace convfuzz {

// One problem from preparation to release. Turns the adapter's exceptions into kHarnessError.
class Session : Progress {
 public:
  // Prepares `problem`, which must outlive the session. `on_path` hears each change of path.
  Session(Backend& backend, const Problem& problem, const Options& variant, bool list_alternatives,
          std::function<void(const Path&)> on_path = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Runs the inputs until one is refused, then releases the operator.
  void Run(std::span<const size_t> inputs);
  Execution& execution() { return execution_; }

 private:
  void Enter(const Path& path) override;
  void Attempt(const std::function<Answer<void>()>& step);

  std::function<void(const Path&)> on_path_;
  Execution execution_;
  std::unique_ptr<Operator> op_;
};

}  // namespace convfuzz

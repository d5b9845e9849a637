// Calls an adapter directly: in its libFuzzer target, or under a debugger.
#pragma once

#include "harness/run/runner.h"

namespace convfuzz {

class InProcessRunner : public Runner {
 public:
  explicit InProcessRunner(Backend& backend) : backend_(backend) {}

  std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) override;
  std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                   const Expectation& expected) override;

 private:
  Backend& backend_;
};

}  // namespace convfuzz

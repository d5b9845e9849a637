// Steps over known issues inside one process, where a death cannot be judged after the fact.
#pragma once

#include <span>
#include <vector>

#include "harness/run/runner.h"
#include "harness/triage/attribution.h"

namespace convfuzz {

class KnownFilter : public Runner {
 public:
  // Thrown out of Execute before a library gets to a known crash, hang or memory fault. It is no
  // std::exception, which would count as the adapter's fault.
  struct SteppedOver {};

  // `backend` and `known` must outlive the filter.
  KnownFilter(Backend& backend, const Causes& known) : backend_(backend), known_(known) {}

  std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) override;
  std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                   const Expectation& expected) override;

  // By the test of cause, which runs more cases.
  bool IsKnown(const Failure& failure, const Checker& checker);

 private:
  Backend& backend_;
  const Causes& known_;
};

}  // namespace convfuzz

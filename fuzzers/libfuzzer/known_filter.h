// Steps over known issues inside one process, where a death cannot be judged after the fact.
#pragma once

#include <span>
#include <vector>

#include "harness/triage/known_issues.h"
#include "harness/worker/runner.h"

namespace convfuzz {

class KnownFilter : public Runner {
 public:
  // Thrown out of Execute before a library gets to a known crash, hang or memory fault. It is no
  // std::exception, which would count as the adapter's fault.
  struct SteppedOver {};

  // `backend` and `issues` must outlive the filter.
  KnownFilter(Backend& backend, const Description& description, std::span<const KnownIssue> issues);

  std::vector<Execution> Execute(const Variant& variant, std::span<const Task> tasks) override;
  std::optional<Reproducer> Export(const Variant& variant, const Problem& problem,
                                   const Expectation& expected) override;

  bool IsKnown(const Signature& signature, const TraitSet& traits) const;

 private:
  Backend& backend_;
  std::vector<const KnownIssue*> issues_;
};

}  // namespace convfuzz

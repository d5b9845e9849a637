// Properties that need no reference: a second run gives the same bits, an operator that has seen
// other shapes answers as a fresh one does, and every spelling of a convolution is accepted alike.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "oracles/outcome.h"

namespace convfuzz {

// The inputs to run: each in order, and for some cases the last a second time.
std::vector<size_t> RunOrder(const Case& c);

// Fails a right `outcome` if the repeated run's bits differ.
void CheckRepeat(const Task& task, const Variant& variant, const Execution& execution,
                 Outcome& outcome);

// Which of them a failure broke, if any.
std::optional<Shown> BrokenRelation(const Outcome& outcome);

// A related problem to run on a fresh operator, and what its execution says of the first outcome.
struct FollowUp {
  Problem problem;
  std::function<void(const Execution& related, Outcome& outcome)> conclude;
};

// `execution` must outlive the follow-ups.
std::vector<FollowUp> PlanFollowUps(const Problem& problem, const Variant& variant,
                                    const Execution& execution, const Outcome& outcome);

}  // namespace convfuzz

#include "harness/run/in_process.h"

#include "harness/worker/session.h"

namespace convfuzz {

std::vector<Execution> InProcessRunner::Send(const Variant& variant, std::span<const Task> tasks) {
  const Options options(variant.options);
  std::vector<Execution> executions;
  for (const Task& task : tasks) {
    Session session(backend_, *task.problem, options, task.list_alternatives);
    session.Run(task.inputs);
    executions.push_back(std::move(session.execution()));
  }
  return executions;
}

std::optional<Reproducer> InProcessRunner::Export(const Variant& variant, const Problem& problem,
                                                  const Expectation& expected) {
  return backend_.Export(problem, Options(variant.options), expected);
}

}  // namespace convfuzz

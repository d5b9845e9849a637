#include "oracles/judge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/case/error.h"

namespace convfuzz {
namespace {

Verdict VerdictWithoutOutputs(const Execution& execution, bool possible) {
  if (execution.status == Status::kMemory) return Verdict::kMemory;
  if (execution.ending == Ending::kCrashed) return Verdict::kCrash;
  if (execution.ending == Ending::kHung) return Verdict::kHang;
  switch (execution.status) {
    case Status::kInexpressible:
      return Verdict::kUnsupported;
    case Status::kDeclined:
      return possible ? Verdict::kUnsupported : Verdict::kPass;
    case Status::kFailed:
      return possible ? Verdict::kRefused : Verdict::kPass;
    case Status::kContract:
      return Verdict::kContract;
    default:
      return Verdict::kHarnessError;
  }
}

// An output with no elements is as good as a refusal, but a negative size is not.
void JudgeImpossible(const Task& task, const Execution& execution, Outcome& outcome) {
  for (size_t run = 0; run < execution.runs.size(); ++run) {
    if (task.problem->graphs[task.inputs[run]].conv.IsPossible()) continue;
    for (const Tensor& output : execution.runs[run].outputs) {
      if (output.bytes.empty() &&
          std::ranges::all_of(output.shape, [](int64_t n) { return n >= 0; })) {
        continue;
      }
      outcome.verdict = Verdict::kAcceptedInvalid;
      outcome.reason = fmt::format("gave an output of shape {} where there is none", output.shape);
      return;
    }
  }
}

// Returns false, having set the verdict, unless `actual` is right.
bool Compare(const ExpectedTensor& expected, const Tensor& actual, Outcome& outcome) {
  if (actual.type != expected.type) {
    throw InputError(
        fmt::format("an output is {} where {} is due", Name(actual.type), Name(expected.type)));
  }
  if (actual.shape != expected.shape) {
    outcome.verdict = Verdict::kWrongShape;
    outcome.reason = fmt::format("gave the shape {} instead of {}", actual.shape, expected.shape);
    return false;
  }
  const std::vector<double> values = actual.Values();
  size_t wrong = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (expected.Admits(i, values[i])) continue;
    // Where a sum may overflow, it may do so both ways.
    const bool unbounded = expected.High(i) - expected.Low(i) == HUGE_VAL;
    wrong += unbounded && std::isnan(values[i]) ? 0 : 1;
  }
  if (wrong == 0) return true;
  outcome.verdict = Verdict::kWrongValues;
  outcome.reason = fmt::format("{} of {} values are wrong", wrong, values.size());
  return false;
}

void JudgeOutputs(const Task& task, const Variant& variant, const Execution& execution,
                  Solution& solution, Judgement& judgement) {
  Outcome& outcome = judgement.outcome;
  if (execution.runs.size() != task.inputs.size()) {
    throw InputError(
        fmt::format("{} runs for {} inputs", execution.runs.size(), task.inputs.size()));
  }
  if (!IsPossible(task.problem->graphs)) return JudgeImpossible(task, execution, outcome);
  judgement.prediction =
      solution.For(execution.numerics.value_or(variant.numerics), execution.quantization);
  const Prediction& prediction = *judgement.prediction;
  for (size_t run = 0; run < execution.runs.size(); ++run) {
    const std::vector<ExpectedTensor>& expected = prediction.expected[task.inputs[run]];
    const std::vector<Tensor>& outputs = execution.runs[run].outputs;
    if (outputs.size() != expected.size()) {
      throw InputError(fmt::format("{} outputs where {} are due", outputs.size(), expected.size()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (Compare(expected[i], outputs[i], outcome)) continue;
      outcome.path = execution.runs[run].path;
      judgement.wrong = {run, i};
      return;
    }
  }
  outcome.verdict = execution.delegated ? Verdict::kPass : Verdict::kFallback;
  outcome.blind = prediction.blind;
}

}  // namespace

Judgement Judge(const Task& task, const Variant& variant, const Execution& execution,
                Solution& solution) {
  Judgement judgement{{.reason = execution.reason,
                       .stage = execution.stage,
                       .path = execution.path,
                       .delegated = execution.delegated,
                       .alternatives = execution.alternatives,
                       .log = execution.log,
                       .history = execution.history}};
  Outcome& outcome = judgement.outcome;
  if (!execution.ok()) {
    outcome.verdict = VerdictWithoutOutputs(execution, IsPossible(task.problem->graphs));
    return judgement;
  }
  try {
    JudgeOutputs(task, variant, execution, solution, judgement);
  } catch (const InputError& error) {
    outcome.verdict = Verdict::kHarnessError;
    outcome.reason = fmt::format("the worker broke the protocol: {}", error.what());
  }
  return judgement;
}

}  // namespace convfuzz

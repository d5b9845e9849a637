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
      return possible ? Verdict::kUnsupported : Verdict::kRejected;
    case Status::kFailed:
      return possible ? Verdict::kRefused : Verdict::kRejected;
    case Status::kContract:
      return Verdict::kContract;
    default:
      return Verdict::kHarnessError;
  }
}

// An output with no elements is as good as a refusal, but a negative size is not.
void JudgeImpossible(const Task& task, const Execution& execution, Outcome& outcome) {
  outcome.verdict = Verdict::kRejected;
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
  for (size_t i = 0; i < values.size(); ++i) wrong += expected.Admits(i, values[i]) ? 0 : 1;
  if (wrong == 0) return true;
  outcome.verdict = Verdict::kWrongValues;
  outcome.reason = fmt::format("{} of {} values are wrong", wrong, values.size());
  return false;
}

// Returns false, having set the verdict and the place, unless every possible input's run is right.
bool CompareRuns(const Task& task, const Execution& execution, Judgement& judgement) {
  judgement.wrong.reset();
  for (size_t run = 0; run < execution.runs.size(); ++run) {
    if (!task.problem->graphs[task.inputs[run]].conv.IsPossible()) continue;
    const std::vector<ExpectedTensor>& expected = judgement.prediction->expected[task.inputs[run]];
    const std::vector<Tensor>& outputs = execution.runs[run].outputs;
    if (outputs.size() != expected.size()) {
      throw InputError(fmt::format("{} outputs where {} are due", outputs.size(), expected.size()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (Compare(expected[i], outputs[i], judgement.outcome)) continue;
      judgement.wrong = {run, i};
      return false;
    }
  }
  return true;
}

std::string DescribeError(const Task& task, const Execution& execution, const Expectation& exact) {
  double largest = 0;
  for (size_t run = 0; run < execution.runs.size(); ++run) {
    const std::vector<ExpectedTensor>& expected = exact[task.inputs[run]];
    for (size_t output = 0; output < expected.size(); ++output) {
      const std::vector<double> values = execution.runs[run].outputs[output].Values();
      for (size_t i = 0; i < values.size(); ++i)
        largest = std::max(largest, std::abs(values[i] - expected[output].values[i]));
    }
  }
  const std::optional<ChosenQuantization>& chosen = execution.quantization;
  if (chosen && chosen->output)
    return fmt::format("{:.0f} codes off", largest / chosen->output->quantization.Scale());
  const bool is_coded = !chosen && IsCoded(task.problem->spelled.OutputType());
  return fmt::format("{:.6g}{} off", largest, is_coded ? " codes" : "");
}

// Judges values that are not exact against what the path's narrow 8-bit arithmetic can give.
void JudgeNarrowInt8(const Task& task, const Execution& execution, const Numerics& declared,
                     Solution& solution, Judgement& judgement) {
  const std::shared_ptr<const Prediction> exact = judgement.prediction;
  const auto fits = [&](std::optional<bool> halves) {
    Numerics numerics = declared;
    numerics.halves_weights = halves;
    judgement.prediction = solution.For(numerics, execution.quantization);
    return CompareRuns(task, execution, judgement);
  };
  if (!fits(declared.halves_weights)) return;
  // A library may take another kernel for each input or convolution.
  const auto fits_alone = [&](bool halves) {
    return declared.halves_weights ? declared.halves_weights == halves : fits(halves);
  };
  const std::string_view how = fits_alone(false) ? "pairs of products saturate"
                               : fits_alone(true)
                                   ? "weights are halved"
                                   : "pairs of products saturate, and weights are halved";
  judgement.wrong.reset();
  judgement.outcome.verdict = Verdict::kAllowed;
  judgement.outcome.reason = fmt::format("narrow_int8 ({}): up to {}", how,
                                         DescribeError(task, execution, exact->expected));
}

// Judges the runs that the worker made, even if it then declined another input.
void JudgeRuns(const Task& task, const Numerics& declared, const Execution& execution,
               Solution& solution, Judgement& judgement) {
  Outcome& outcome = judgement.outcome;
  const Outcome so_far{.verdict = outcome.verdict, .reason = outcome.reason};
  Numerics strict = declared;
  strict.narrow_int8 = false;
  judgement.prediction = solution.For(strict, execution.quantization);
  outcome.blind = judgement.prediction->blind;
  if (!judgement.prediction->fault.empty()) {
    outcome.verdict = Verdict::kWrongValues;
    outcome.reason = judgement.prediction->fault;
    outcome.diagnosis.instead.Add("the scales cannot hold the values");
    return;
  }
  if (CompareRuns(task, execution, judgement)) return;
  if (outcome.verdict == Verdict::kWrongValues && declared.narrow_int8)
    JudgeNarrowInt8(task, execution, declared, solution, judgement);
  if (judgement.wrong) {
    outcome.path = execution.runs[judgement.wrong->run].path;
  } else if (so_far.verdict != Verdict::kPass) {
    outcome.verdict = so_far.verdict;
    outcome.reason = so_far.reason;
  }
}

void JudgeExecution(const Task& task, const Variant& variant, const Execution& execution,
                    Solution& solution, Judgement& judgement) {
  Outcome& outcome = judgement.outcome;
  const bool possible = IsPossible(task.problem->graphs);
  if (execution.runs.size() > task.inputs.size() ||
      (execution.ok() && execution.runs.size() < task.inputs.size())) {
    throw InputError(
        fmt::format("{} runs for {} inputs", execution.runs.size(), task.inputs.size()));
  }
  if (!execution.ok()) {
    outcome.verdict = VerdictWithoutOutputs(execution, possible);
  } else if (!possible) {
    JudgeImpossible(task, execution, outcome);
  } else if (!execution.delegated || variant.lowering_only) {
    outcome.verdict = Verdict::kFallback;
  }
  if (outcome.verdict <= Verdict::kUnsupported && !execution.runs.empty())
    JudgeRuns(task, execution.numerics.value_or(variant.numerics), execution, solution, judgement);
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
  try {
    JudgeExecution(task, variant, execution, solution, judgement);
  } catch (const InputError& error) {
    judgement.wrong.reset();
    outcome.verdict = Verdict::kHarnessError;
    outcome.reason = fmt::format("the worker broke the protocol: {}", error.what());
  }
  return judgement;
}

}  // namespace convfuzz

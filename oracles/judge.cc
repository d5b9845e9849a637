#include "oracles/judge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/system/error.h"
#include "oracles/blocks.h"
#include "oracles/compare.h"
#include "oracles/diagnose.h"
#include "oracles/locate.h"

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
    const Problem& problem = *task.problem;
    if (problem.graphs[task.inputs[run]].conv.IsPossible() && !problem.spelled.IsInvalid())
      continue;
    // The gradients of an empty result are not empty.
    const std::span<const Tensor> outputs = execution.runs[run].outputs;
    for (const Tensor& output :
         outputs.first(problem.spelled.gradients.empty() ? outputs.size()
                                                         : std::min<size_t>(1, outputs.size()))) {
      if (Elements(output.shape) == 0 &&
          std::ranges::all_of(output.shape, [](int64_t n) { return n >= 0; })) {
        continue;
      }
      outcome.verdict = Verdict::kAcceptedInvalid;
      outcome.reason = fmt::format("gave an output of shape {} where there is none", output.shape);
      return;
    }
  }
}

// Judges the runs that a worker made, even if it then declined another input.
class RunJudge {
 public:
  RunJudge(const Task& task, const Numerics& declared, const Execution& execution,
           Solution& solution, Judgement& judgement)
      : task_(task),
        declared_(declared),
        execution_(execution),
        solution_(solution),
        judgement_(judgement) {}

  void Judge() {
    if (!HaveTheirShapes()) return;
    const Problem& problem = solution_.problem();
    IsJudgedInBlocks(problem) && !execution_.quantization ? JudgeBlocks() : JudgeWhole();
  }

 private:
  // Calls `visit(run, input)` for each run that has outputs, until it returns false.
  template <typename Visit>
  bool AllRuns(Visit visit) const {
    for (size_t run = 0; run < execution_.runs.size(); ++run) {
      const size_t input = task_.inputs[run];
      if (task_.problem->graphs[input].conv.IsPossible() && !visit(run, input)) return false;
    }
    return true;
  }

  bool HaveTheirShapes() {
    const Case& c = task_.problem->spelled;
    return AllRuns([&](size_t run, size_t input) {
      const std::vector<Output> due = OutputsOf(c, task_.problem->graphs[input]);
      const std::vector<Tensor>& outputs = execution_.runs[run].outputs;
      if (outputs.size() != due.size())
        throw InputError(fmt::format("{} outputs where {} are due", outputs.size(), due.size()));
      for (size_t i = 0; i < due.size(); ++i) {
        // A framework that chooses its own scales gives real numbers.
        const DType type = execution_.quantization ? DType::kF32 : due[i].type;
        if (outputs[i].type != type)
          throw InputError(
              fmt::format("an output is {} where {} is due", Name(outputs[i].type), Name(type)));
        if (outputs[i].shape == due[i].shape) continue;
        Fail(Verdict::kWrongShape,
             fmt::format("gave the shape {} instead of {}{}", outputs[i].shape, due[i].shape,
                         due[i].gradient ? " for " + due[i].name : ""),
             run);
        judgement_.mismatch = {input, i, {type, due[i].shape}, outputs[i].shape};
        outcome_.diagnosis.instead = DiagnoseShape(due[i].shape, outputs[i].shape);
        return false;
      }
      return true;
    });
  }

  void Fail(Verdict verdict, std::string reason, size_t run) {
    outcome_.verdict = verdict;
    outcome_.reason = std::move(reason);
    outcome_.path = execution_.runs[run].path;
  }

  void JudgeWhole() {
    std::vector<Answered> answers;
    AllRuns([&](size_t run, size_t input) {
      answers.push_back({run, input, execution_.runs[run].outputs});
      return true;
    });
    Finish(Compare(solution_, answers, declared_, execution_.quantization), solution_.problem());
  }

  void JudgeBlocks() {
    bool all_blind = true;
    AllRuns([&](size_t run, size_t input) {
      const std::vector<Tensor>& outputs = execution_.runs[run].outputs;
      const double share = ForEachDoubtfulBlock(
          solution_.problem(), input, outputs, [&](const Box& box, Problem part) {
            std::vector<Tensor> blocks;
            blocks.reserve(outputs.size());
            for (const Tensor& output : outputs) blocks.push_back(output.Block(box));
            Solution solution(std::move(part), FastReference);
            Comparison comparison =
                Compare(solution, std::vector<Answered>{{run, 0, blocks}}, declared_, std::nullopt);
            all_blind &= comparison.prediction->blind;
            Finish(std::move(comparison), solution.problem());
            outcome_.blind = all_blind;
            if (!judgement_.mismatch) return true;
            outcome_.reason += " in the first block that has any";
            outcome_.diagnosis.where = {};
            Mismatch& mismatch = *judgement_.mismatch;
            mismatch.input = input;
            mismatch.origin = box.first;
            mismatch.where = LocateInBlock(solution_.problem(), mismatch);
            return false;
          });
      outcome_.share_judged = std::min(outcome_.share_judged, share);
      return !judgement_.mismatch;
    });
    judgement_.prediction.reset();
    if (outcome_.verdict == Verdict::kPass && outcome_.share_judged < 1)
      outcome_.reason =
          fmt::format("{:.1f}% of the outputs were judged", 100 * outcome_.share_judged);
  }

  void Finish(Comparison comparison, const Problem& problem) {
    judgement_.prediction = comparison.prediction;
    outcome_.deviation += comparison.deviation;
    outcome_.blind = comparison.prediction->blind;
    if (!comparison.prediction->fault.empty()) {
      outcome_.verdict = Verdict::kWrongValues;
      outcome_.reason = comparison.prediction->fault;
      outcome_.diagnosis.instead.Add("the scales cannot hold the values");
    } else if (comparison.mismatch) {
      Fail(Verdict::kWrongValues, std::move(comparison.reason), comparison.run);
      Mismatch& mismatch = judgement_.mismatch.emplace(*std::move(comparison.mismatch));
      mismatch.gradient =
          OutputsOf(problem.spelled, problem.graphs[mismatch.input])[mismatch.output].gradient;
      if (mismatch.gradient)
        outcome_.reason += fmt::format(" in the {}'s gradient", Name(*mismatch.gradient));
      if (comparison.run != task_.inputs[comparison.run]) mismatch.where = "only on the second run";
      // A block has no run before it to be stale from.
      const size_t run = &problem == &solution_.problem() ? comparison.run : 0;
      outcome_.diagnosis = {Diagnose(problem, declared_, execution_, run, mismatch),
                            PlacesOf(problem, mismatch), ChecksumOf(mismatch)};
    } else if (!comparison.reason.empty() && outcome_.verdict == Verdict::kPass) {
      outcome_.verdict = Verdict::kAllowed;
      outcome_.reason = std::move(comparison.reason);
    }
  }

  const Task& task_;
  const Numerics& declared_;
  const Execution& execution_;
  Solution& solution_;
  Judgement& judgement_;
  Outcome& outcome_ = judgement_.outcome;
};

// The backend has given outputs for arguments that a malformed case would hold.
void JudgeInvalid(const Task& task, const Variant& variant, const Execution& execution,
                  Judgement& judgement) {
  Outcome& outcome = judgement.outcome;
  const Case& c = task.problem->spelled;
  if (IsMeaningless(c)) return JudgeImpossible(task, execution, outcome);
  const std::optional<Case> valid = ValidEquivalent(c);
  if (!valid) {
    outcome.verdict = Verdict::kUnsupported;
    outcome.reason =
        "accepted an unusual argument that has a meaning, so its outputs were not judged";
    return;
  }
  Problem problem = *task.problem;
  problem.spelled = *valid;
  problem.graphs = Resolve(*valid);
  Solution solution(std::move(problem), FastReference);
  judgement = Judge({&solution.problem(), task.inputs}, variant, execution, solution);
}

void JudgeExecution(const Task& task, const Variant& variant, const Execution& execution,
                    Solution& solution, Judgement& judgement) {
  Outcome& outcome = judgement.outcome;
  const bool invalid = task.problem->spelled.IsInvalid();
  const bool possible = IsPossible(task.problem->graphs) && !invalid;
  if (execution.runs.size() > task.inputs.size() ||
      (execution.ok() && execution.runs.size() < task.inputs.size())) {
    throw InputError(
        fmt::format("{} runs for {} inputs", execution.runs.size(), task.inputs.size()));
  }
  if (!execution.ok()) {
    outcome.verdict = VerdictWithoutOutputs(execution, possible);
  } else if (invalid) {
    JudgeInvalid(task, variant, execution, judgement);
  } else if (!possible) {
    JudgeImpossible(task, execution, outcome);
  } else if (!execution.delegated || variant.lowering_only) {
    outcome.verdict = Verdict::kFallback;
  }
  if (outcome.verdict <= Verdict::kUnsupported && !execution.runs.empty() && !invalid)
    RunJudge(task, execution.numerics ? *execution.numerics : variant.numerics, execution, solution,
             judgement)
        .Judge();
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
    judgement.mismatch.reset();
    outcome.verdict = Verdict::kHarnessError;
    outcome.reason = fmt::format("the worker broke the protocol: {}", error.what());
  }
  return judgement;
}

}  // namespace convfuzz

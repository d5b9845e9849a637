#include "harness/triage/evidence.h"

#include <algorithm>
#include <cmath>

#include "harness/check/program_for.h"
#include "harness/system/error.h"
#include "harness/triage/retrace.h"

namespace convfuzz {
namespace {

constexpr size_t kStoredValues = 256;

size_t OpinionsWorthAsking(const Budget& budget, Verdict kind) {
  if (kind == Verdict::kHang) return 2;
  return budget.Runs(4, 3, 32);
}

}  // namespace

void AddEvidence(Finding& finding, const Evidence& evidence, const Variant& variant, Runner& runner,
                 bool simplifies) {
  const Outcome& outcome = evidence.outcome;
  if (Signature::Of(outcome) == finding.signature) {
    finding.minimal = *outcome.failing;
    finding.implementation = outcome.path.name;
    finding.stage = outcome.stage;
    finding.reason = outcome.reason;
    finding.delegated = outcome.delegated;
    finding.log = outcome.log;
  }
  finding.minimal.found_on = {finding.backend, finding.variant, finding.version,
                              finding.implementation};
  if (evidence.mismatch) {
    finding.where = evidence.mismatch->where;
    finding.instead = evidence.mismatch->instead;
    const Mismatch& mismatch = *evidence.mismatch;
    finding.shape = mismatch.origin.empty()
                        ? mismatch.expected.shape
                        : Resolve(finding.minimal, mismatch.input).conv.OutputShape();
    finding.values = Compare(*evidence.mismatch, kStoredValues);
  }
  if (finding.signature.kind == Verdict::kHarnessError) return;
  if (IsStreamed(finding.minimal)) {
    finding.reproducer.notes =
        "Its tensors are too large for a program to carry, so none was exported.";
    return;
  }
  // A program with nothing to expect could not show a wrong output.
  if (evidence.expected.empty() && IsWrongOutput(finding.signature.kind)) return;
  try {
    finding.reproducer =
        (simplifies ? ProgramFor : ExportAsItIs)(finding.minimal, evidence, variant, runner)
            .value_or(Reproducer{});
  } catch (const HarnessError& error) {
    finding.reproducer.notes = std::string("No program could be exported: ") + error.what();
  }
}

Finding Sketch(const Failure& failure, const Target& target, const Checker& checker,
               const Limits& limits) {
  Finding finding = Finding::Untriaged(failure, target.description);
  if (IsStreamed(failure.spelled)) return finding;
  WorkerRunner runner(target, limits);
  // An error is its own evidence. Any other failure could come of what ran before it.
  const bool needs_run = IsDeath(failure.signature.kind) || IsWrongOutput(failure.signature.kind);
  const Evidence evidence =
      needs_run ? checker.Examine(failure.spelled, failure.variant, runner)
                : Evidence{{.verdict = failure.signature.kind,
                            .reason = failure.reason,
                            .stage = failure.stage,
                            .path = {failure.implementation, failure.signature.family},
                            .failing = failure.spelled,
                            .log = failure.log}};
  if (Signature::Of(evidence.outcome) != failure.signature) return finding;
  // Simpler values take another run to confirm, which a slow backend needs for its search.
  AddEvidence(finding, evidence, failure.variant, runner, !target.budget().IsTight());
  return finding;
}

std::vector<Opinion> GatherOpinions(const Finding& finding, const Target& target,
                                    std::span<const Target> all, const Checker& checker,
                                    const Limits& limits) {
  std::vector<Opinion> opinions;
  if (IsStreamed(finding.minimal)) return opinions;
  for (const Target& other : all) {
    // A fast backend's findings do not wait for a framework to start.
    if (other.budget().IsTight() && !target.budget().IsTight()) continue;
    WorkerRunner runner(other, Impatient(limits, other));
    size_t left = OpinionsWorthAsking(other.budget(), finding.signature.kind);
    for (const Variant& variant : other.description.variants) {
      if (&other == &target && variant.options == finding.variant) continue;
      if (left-- == 0) break;
      const Evidence evidence = checker.Examine(finding.minimal, variant, runner);
      const std::vector<ComparedValue> values = evidence.mismatch
                                                    ? Compare(*evidence.mismatch, kStoredValues)
                                                    : std::vector<ComparedValue>{};
      const bool same =
          evidence.outcome.verdict == finding.signature.kind &&
          std::ranges::equal(values, finding.values, [](const auto& a, const auto& b) {
            return IsSameValue(a.actual, b.actual);
          });
      opinions.push_back({other.name(), variant.options, evidence.outcome.verdict, same});
    }
  }
  return opinions;
}

}  // namespace convfuzz

#include "harness/campaign/recheck_issue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/generate/feedback.h"
#include "harness/triage/evidence.h"
#include "harness/triage/retrace.h"

namespace convfuzz {
namespace {

constexpr int kPassesOfAFixedWitness = 3;

class IssueChecker {
 public:
  IssueChecker(const KnownIssue& issue, KnownCheck check, std::span<const KnownIssue> all,
               Rerunner& rerunner)
      : issue_(issue),
        all_(all),
        rerunner_(rerunner),
        oracle_(rerunner.campaign().oracle()),
        hardware_(rerunner.backend().Hardware()),
        report_{std::move(check)} {}

  IssueReport Run() && {
    KnownCheck& check = report_.check;
    const bool passes = CheckWitness(issue_.facets[0]);
    for (size_t i = 1; i < issue_.facets.size() && !report_.finding; ++i)
      CheckWitness(issue_.facets[i]);
    const bool was_here = issue_.hardware == hardware_ || check.present_on == hardware_ ||
                          (issue_.hardware.empty() && check.present_on.empty());
    if (report_.finding && check.fixed_on == hardware_) {
      Reopen(KnownStatus::kReturned, "had been fixed, and has come back");
    } else if (!report_.finding && passes && was_here && !issue_.flaky &&
               report_.strangers.empty()) {
      check.status = KnownStatus::kFixed;
      check.fixed_on = hardware_;
    } else {
      if (report_.finding) check.status = KnownStatus::kPresent;
      if (report_.finding) check.present_on = hardware_;
      if (issue_.hardware == hardware_) CheckExamples();
    }
    return std::move(report_);
  }

 private:
  // Returns whether it passes on the path where it failed.
  bool CheckWitness(const Facet& facet) {
    bool passes = false;
    for (const Variant& variant : rerunner_.VariantsOf(facet.witness)) {
      const int runs = rerunner_.backend().IsSlow() ? 1 : kPassesOfAFixedWitness;
      Outcome outcome;
      for (int run = 0; run < runs && IsRight(outcome.verdict); ++run)
        outcome = rerunner_.Alone(facet.witness, variant, facet.kinds);
      passes |= PassesOnSamePath(facet.witness, facet.families, outcome);
      if (!IsFailure(outcome.verdict)) continue;
      Failure failure = Failure::Of(outcome, variant);
      if (facet.Fits(failure)) {
        Show(failure);
        report_.finding->trigger.condition = facet.trigger;
        report_.finding->facets = {facet};
      } else {
        report_.strangers.push_back(std::move(failure));
      }
      return false;
    }
    return passes;
  }

  void Show(const Failure& failure) {
    Finding& finding = report_.finding.emplace(Finding::Untriaged(failure, rerunner_.backend()));
    const Verdict kind = failure.signature.kind;
    const Evidence evidence =
        oracle_.Examine(failure.spelled, failure.variant, rerunner_.Fresh({kind}));
    AddEvidence(finding, evidence, failure.variant, oracle_, rerunner_.Fresh({kind}));
    finding.id = issue_.id;
    finding.known = finding.triaged = true;
  }

  // Makes the issue's finding a new one, which `accept` can put in the issue's place.
  void Reopen(KnownStatus status, std::string_view what) {
    report_.check.status = status;
    Finding& finding = *report_.finding;
    finding.id = fmt::format("{}-{:08x}", finding.backend,
                             HashText(issue_.id + std::string(Name(status))) >> 32);
    finding.known = false;
    finding.replaces = issue_.id;
    finding.reason = fmt::format("the known issue {} {}: {}", issue_.id, what, finding.reason);
    finding.facets = issue_.facets;
    finding.trigger.condition = issue_.facets[0].trigger;
    if (issue_.hardware == hardware_) finding.examples = issue_.examples;
  }

  bool IsOwn(const Failure& failure) const {
    return SeemsExplained(failure, CausesOf({&issue_, 1}));
  }

  // Whether `outcome` looks like this issue, yet is not what the example recorded.
  bool Departs(const Example& example, const Outcome& outcome, const Variant& variant) const {
    if (!IsFailure(outcome.verdict) || !IsOwn(Failure::Of(outcome, variant))) return false;
    const auto may_alter = [&](const KnownIssue& other) {
      return &other != &issue_ && other.MayAlter(example.spelled, outcome.path.family);
    };
    if (std::ranges::any_of(all_, may_alter)) return false;
    if (example.verdict == Verdict::kPass) return true;
    const std::optional<Checksum>& now = outcome.diagnosis.checksum;
    return example.checksum && now && example.spelled.found_on &&
           outcome.path.name == example.spelled.found_on->implementation &&
           std::abs(now->value - *example.checksum) > now->slack;
  }

  // What a stray read gives differs from one process to the next, and means nothing.
  bool DepartsAlone(const Example& example, const Outcome& first, const Variant& variant) {
    for (int run = 0; run < 2; ++run) {
      const Outcome again = rerunner_.Alone(example.spelled, variant);
      if (!Departs(example, again, variant) ||
          again.diagnosis.checksum.value_or(Checksum{}).value !=
              first.diagnosis.checksum.value_or(Checksum{}).value) {
        return false;
      }
    }
    return true;
  }

  void CheckExamples() {
    std::vector<Example> examples = issue_.examples;
    std::optional<Failure> changed;
    bool had_passed = false;
    for (Example& example : examples) {
      if (example.verdict == Verdict::kHang) continue;
      for (const Variant& variant : rerunner_.VariantsOf(example.spelled)) {
        const Outcome outcome = oracle_.CheckOne(example.spelled, variant, rerunner_.Used());
        if (!IsFailure(outcome.verdict)) continue;
        Failure failure = Failure::Of(outcome, variant);
        if (!IsOwn(failure)) report_.strangers.push_back(failure);
        if (!Departs(example, outcome, variant) || !DepartsAlone(example, outcome, variant))
          continue;
        if (!changed) had_passed = example.verdict == Verdict::kPass;
        if (!changed) changed = std::move(failure);
        example.verdict = outcome.verdict;
        if (example.checksum) example.checksum = outcome.diagnosis.checksum->value;
      }
    }
    if (!changed) return;
    Show(*changed);
    Reopen(KnownStatus::kChanged, had_passed
                                      ? "now fails a case that it passed when it was accepted"
                                      : "now gives other wrong values than were accepted");
    report_.finding->examples = std::move(examples);
  }

  const KnownIssue& issue_;
  std::span<const KnownIssue> all_;
  Rerunner& rerunner_;
  const Oracle& oracle_;
  std::string hardware_;
  IssueReport report_;
};

}  // namespace

IssueReport RecheckIssue(const KnownIssue& issue, KnownCheck check, std::span<const KnownIssue> all,
                         Rerunner& rerunner) {
  return IssueChecker(issue, std::move(check), all, rerunner).Run();
}

}  // namespace convfuzz

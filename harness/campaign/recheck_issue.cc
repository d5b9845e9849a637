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
  IssueChecker(const KnownIssue& issue, IssueReport& report, Rerunner& rerunner)
      : issue_(issue),
        own_(CausesOf({&issue, 1})),
        rerunner_(rerunner),
        checker_(rerunner.campaign().checker()),
        hardware_(rerunner.backend().Hardware()),
        report_(report) {}

  void CheckWitnesses() {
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
    } else if (report_.finding) {
      check.status = KnownStatus::kPresent;
      check.present_on = hardware_;
    }
  }

  void CheckExamples(const ExampleRules& rules) {
    if (!report_.check.Excuses() || issue_.hardware != hardware_) return;
    std::vector<Example> examples = issue_.examples;
    std::optional<Failure> changed;
    std::string_view how;
    for (Example& example : examples) {
      if (example.verdict == Verdict::kHang) continue;
      for (const Variant& variant : rerunner_.VariantsOf(example.spelled)) {
        const Outcome outcome = checker_.CheckOne(example.spelled, variant, rerunner_.Used());
        if (IsFailure(outcome.verdict) && !IsOwn(outcome, variant))
          report_.strangers.push_back(Failure::Of(outcome, variant));
        const std::string_view departure = Departure(example, outcome, variant, rules);
        if (departure.empty() || !DepartsAlone(example, outcome, variant, rules)) continue;
        if (!changed) {
          how = departure;
          changed = outcome.failing ? Failure::Of(outcome, variant)
                                    : Failure{example.spelled,   variant,       {Verdict::kRefused},
                                              outcome.path.name, outcome.stage, outcome.reason};
        }
        example.verdict = outcome.verdict;
        if (example.checksum && outcome.diagnosis.checksum)
          example.checksum = outcome.diagnosis.checksum->value;
      }
    }
    if (!changed) return;
    Show(*changed);
    Reopen(KnownStatus::kChanged, how);
    std::erase_if(examples, [](const Example& example) { return IsUnchecked(example.verdict); });
    report_.finding->examples = std::move(examples);
  }

 private:
  // Returns whether it passes on the path where it failed.
  bool CheckWitness(const Facet& facet) {
    bool passes = false;
    for (const Variant& variant : rerunner_.VariantsOf(facet.witness)) {
      const int runs = rerunner_.budget().Runs(1, 1, kPassesOfAFixedWitness);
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
    Finding finding = Finding::Untriaged(failure, rerunner_.backend());
    const Verdict kind = failure.signature.kind;
    const Evidence evidence =
        checker_.Examine(failure.spelled, failure.variant, rerunner_.Fresh({kind}));
    AddEvidence(finding, evidence, failure.variant, rerunner_.Fresh({kind}));
    finding.id = issue_.id;
    finding.known = finding.triaged = true;
    report_.finding = std::move(finding);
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

  bool IsOwn(const Outcome& outcome, const Variant& variant) const {
    return SeemsExplained(Failure::Of(outcome, variant), own_);
  }

  // How `outcome` differs from what the example recorded, where no failure would show that.
  std::string_view Departure(const Example& example, const Outcome& outcome, const Variant& variant,
                             const ExampleRules& rules) const {
    if (rules.holds_support && outcome.verdict == Verdict::kUnsupported)
      return "now declines a case that it executed when it was accepted";
    if (!IsFailure(outcome.verdict) || !IsOwn(outcome, variant)) return "";
    if (example.verdict == Verdict::kPass) {
      const bool is_anothers = SeemsExplained(Failure::Of(outcome, variant), rules.others);
      return is_anothers ? "" : "now fails a case that it passed when it was accepted";
    }
    const std::optional<Checksum>& now = outcome.diagnosis.checksum;
    const bool differs = example.checksum && now && example.spelled.found_on &&
                         outcome.path.name == example.spelled.found_on->implementation &&
                         std::abs(now->value - *example.checksum) > now->slack;
    const auto may_alter = [&](const KnownIssue* other) {
      return other->MayAlter(example.spelled);
    };
    // A bug that can also kill the process computes from whatever its memory holds.
    const auto strays = [&](const Facet& facet) {
      return std::ranges::any_of(facet.kinds, IsDeath) && facet.trigger.Holds(example.spelled);
    };
    return differs && std::ranges::none_of(issue_.facets, strays) &&
                   std::ranges::none_of(rules.absent, may_alter)
               ? "now gives other wrong values than were accepted"
               : "";
  }

  // What a stray read gives differs from one process to the next, and means nothing.
  bool DepartsAlone(const Example& example, const Outcome& first, const Variant& variant,
                    const ExampleRules& rules) {
    const auto sum_of = [](const Outcome& outcome) {
      return outcome.diagnosis.checksum.value_or(Checksum{}).value;
    };
    for (int run = 0; run < 2; ++run) {
      const Outcome again = rerunner_.Alone(example.spelled, variant);
      if (Departure(example, again, variant, rules).empty() || sum_of(again) != sum_of(first))
        return false;
    }
    return true;
  }

  const KnownIssue& issue_;
  Causes own_;
  Rerunner& rerunner_;
  const Checker& checker_;
  std::string hardware_;
  IssueReport& report_;
};

}  // namespace

void RecheckWitnesses(const KnownIssue& issue, IssueReport& report, Rerunner& rerunner) {
  IssueChecker(issue, report, rerunner).CheckWitnesses();
}

void RecheckExamples(const KnownIssue& issue, const ExampleRules& rules, IssueReport& report,
                     Rerunner& rerunner) {
  IssueChecker(issue, report, rerunner).CheckExamples(rules);
}

}  // namespace convfuzz

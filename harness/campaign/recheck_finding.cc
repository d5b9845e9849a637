#include "harness/campaign/recheck_finding.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/campaign/recheck_support.h"
#include "harness/triage/retrace.h"

namespace convfuzz {
namespace {

// A finding that always failed can have become flaky, so one pass is no fix.
constexpr int kPassesOfAFix = 16;
constexpr int kPassesOfASlowFix = 2;

// So many that a failure with half its measured rate is unlikely to miss them all.
int PassesToShowAFix(const Finding& finding, const Budget& budget) {
  const int least = budget.Runs(2, kPassesOfASlowFix, kPassesOfAFix);
  if (finding.fixed) return 1;
  if (finding.rate == 0 || finding.rate == 1) return least;
  return std::max(least, static_cast<int>(std::ceil(budget.Runs(4, 6, 14) / finding.rate)));
}

const KnownIssue* Acceptance(const Finding& finding, std::span<const KnownIssue> issues) {
  const auto found =
      std::ranges::find_if(issues, [&](auto& issue) { return issue.Records(finding); });
  return found == issues.end() ? nullptr : &*found;
}

class FindingChecker {
 public:
  FindingChecker(Finding finding, Origin origin, std::span<const KnownIssue> issues,
                 Rerunner& rerunner)
      : finding_(std::move(finding)),
        is_own_(origin == Origin::kThisRun),
        was_known_(std::exchange(finding_.known, false)),
        accepted_(Acceptance(finding_, issues)),
        rerunner_(rerunner),
        campaign_(rerunner.campaign()),
        backend_(rerunner.backend()) {}

  void Run() && {
    if (!finding_.triaged) return RunUntriaged();
    std::optional<Failure> failure =
        FailureOf(finding_.minimal, PassesToShowAFix(finding_, rerunner_.budget()));
    const std::optional<Absence> absence = absence_;
    for (const Facet& facet : finding_.facets) {
      if (!failure && !finding_.fixed && facet.witness != finding_.minimal)
        failure = FailureOf(facet.witness, 1);
    }
    if (!failure) return Close(finding_.rate == 0 ? Absence::kNotReproduced : absence);
    Placement placement = campaign_.docket().Place(rerunner_.target(), *failure, rerunner_.Fresh());
    if (!placement.unexplained) return is_own_ ? Join(placement) : void();
    if (finding_.kinds.contains(failure->signature.kind) &&
        (accepted_ == nullptr || accepted_->closed || !finding_.HasTrigger())) {
      finding_.fixed = false;
      finding_.hardware = backend_.Hardware();
      return Keep(std::nullopt);
    }
    campaign_.docket().Defer(rerunner_.target(), *std::move(placement.unexplained));
    Close(Absence::kNotReproduced);
  }

 private:
  // Its failures wait for triage again.
  void RunUntriaged() {
    std::vector<Trial> trials = finding_.others;
    trials.insert(trials.begin(), {finding_.original, finding_.variant});
    bool any_fails = false;
    std::optional<Absence> absence;
    for (auto& [spelled, options] : trials) {
      spelled.found_on = {backend_.name, options};
      if (const auto failure = FailureOf(spelled, finding_.fixed ? 1 : kPassesOfASlowFix)) {
        campaign_.docket().PlaceOrDefer(rerunner_.target(), *failure, rerunner_.Fresh());
        any_fails = true;
      }
      absence = std::max(absence, absence_);
    }
    if (!any_fails) Close(absence);
  }

  // Also sets `absence_` to why the case is not shown to be fixed, if it is not.
  std::optional<Failure> FailureOf(const Case& c, int passes) {
    const bool same_hardware =
        finding_.hardware.empty() || finding_.hardware == backend_.Hardware();
    absence_ = Absence::kOutOfReach;
    for (const Variant& variant : rerunner_.VariantsOf(c)) {
      Outcome outcome;
      for (int run = 0; run < passes && IsRight(outcome.verdict); ++run) {
        Runner& runner = rerunner_.Fresh(finding_.kinds);
        if (!finding_.history.empty()) ReplayHistory(finding_.history, variant, runner);
        outcome = campaign_.checker().CheckOne(c, variant, runner);
      }
      if (!is_own_)
        campaign_.scoreboard().Count(rerunner_.target(), variant, c, TraitsOf(c), outcome);
      if (outcome.failing) return Failure::Of(outcome, variant);
      if (!same_hardware || !absence_) continue;
      const bool left_the_backend =
          outcome.verdict == Verdict::kFallback && finding_.delegated && !variant.lowering_only;
      if (!left_the_backend && PassesOnSamePath(c, finding_.families, outcome)) {
        absence_.reset();
      } else {
        // To hand the case to another implementation is to decline it, too.
        absence_ = outcome.blind ? Absence::kNotReproduced : Absence::kDeclined;
      }
    }
    return std::nullopt;
  }

  // Adds this run's earlier tallies to the finding that now explains it.
  void Join(const Placement& placement) {
    if (!placement.known) return Keep(std::nullopt);
    finding_.id = placement.id;
    finding_.known = true;
    campaign_.docket().Keep(std::move(finding_));
  }

  // It did not fail.
  void Close(std::optional<Absence> absence) {
    finding_.fixed |= !absence;
    if (finding_.fixed) return Keep(std::nullopt);
    // What an earlier run excused was never left open, so only failing again opens it.
    if (accepted_ == nullptr && (is_own_ || !was_known_)) Keep(absence);
  }

  void Keep(std::optional<Absence> absence) {
    finding_.version = backend_.version;
    finding_.absence = absence;
    if (!is_own_) finding_.count = absence || finding_.fixed ? 0 : 1;
    campaign_.docket().Restore(std::move(finding_));
  }

  Finding finding_;
  bool is_own_;
  bool was_known_;
  const KnownIssue* accepted_;
  Rerunner& rerunner_;
  Campaign& campaign_;
  const Description& backend_;
  std::optional<Absence> absence_;
};

}  // namespace

void RecheckFinding(Finding finding, Origin origin, std::span<const KnownIssue> issues,
                    std::span<const KnownCheck> checks, Rerunner& rerunner) {
  Campaign& campaign = rerunner.campaign();
  const auto check =
      std::ranges::find(checks, finding.known ? finding.id : finding.replaces, &KnownCheck::id);
  if (finding.signature == kLostSupport) {
    if (Acceptance(finding, issues) == nullptr) RecheckLostSupport(std::move(finding), rerunner);
  } else if (check == checks.end() ||
             (finding.known && origin == Origin::kThisRun && !check->Excuses())) {
    finding.replaces = Acceptance(finding, issues) != nullptr ? finding.replaces : "";
    FindingChecker(std::move(finding), origin, issues, rerunner).Run();
  } else if (finding.known) {
    if (origin == Origin::kThisRun) campaign.docket().Keep(std::move(finding));
  } else if (check->Excuses() && finding.hardware != rerunner.backend().Hardware()) {
    // The issue that it reopened speaks for it, but only on the same hardware.
    CarryFinding(std::move(finding), origin, issues, campaign);
  }
}

void CarryFinding(Finding finding, Origin origin, std::span<const KnownIssue> issues,
                  Campaign& campaign) {
  if (origin == Origin::kAnotherRun && !finding.fixed) {
    if (finding.known || Acceptance(finding, issues) != nullptr) return;
    finding.absence = finding.absence.value_or(Absence::kOutOfReach);
    finding.count = 0;
  }
  campaign.docket().Restore(std::move(finding));
}

}  // namespace convfuzz

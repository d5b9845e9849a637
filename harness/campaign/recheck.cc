#include "harness/campaign/recheck.h"

#include <algorithm>
#include <ranges>

#include "harness/campaign/recheck_finding.h"
#include "harness/campaign/recheck_issue.h"
#include "harness/campaign/recheck_support.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

KnownCheck Unchecked(const KnownIssue& issue) {
  return {issue.id, issue.backend, KnownStatus::kUnconfirmed, issue.reason, issue.link};
}

class Rechecker {
 public:
  Rechecker(Campaign& campaign, std::span<const KnownIssue> issues, const Past& past)
      : campaign_(campaign), issues_(issues), past_(past) {
    std::set<std::string> ids;
    for (const Finding& finding : past.own.findings) {
      findings_.emplace_back(&finding, Origin::kThisRun);
      ids.insert(finding.id);
    }
    for (const Results& run : past.others | std::views::reverse) {
      for (const Finding& finding : run.findings) {
        if (IsFailure(finding.signature.kind) && ids.insert(finding.id).second)
          findings_.emplace_back(&finding, Origin::kAnotherRun);
      }
    }
  }

  // Nothing is saved meanwhile, so that what is on disk stays whole until all of it is taken up.
  void Run() {
    for (size_t target = 0; target < campaign_.targets().size(); ++target) {
      Rerunner rerunner(campaign_, target);
      const std::vector<KnownIssue> issues = IssuesFor(issues_, rerunner.backend());
      const std::vector<KnownCheck> checks = CheckIssues(issues, rerunner);
      for (const auto& [finding, origin] : findings_) {
        if (finding->backend != rerunner.backend().name) continue;
        if (!Attempt([&] { RecheckFinding(*finding, origin, issues, checks, rerunner); }))
          CarryFinding(*finding, origin, issues, campaign_);
      }
      CheckSupport(rerunner);
    }
    for (const auto& [finding, origin] : findings_) {
      if (past_.keeps_every_backend && finding->IsNew() &&
          std::ranges::count(campaign_.targets(), finding->backend, &Target::name) == 0) {
        CarryFinding(*finding, origin, issues_, campaign_);
      }
    }
    if (error_) std::rethrow_exception(error_);
    if (stopped_) {
      throw HarnessError(
          "stopped before the known issues and the earlier runs were all replayed; if --time ran "
          "out, give more");
    }
  }

 private:
  // Returns false, now and from then on, if the step could not be finished.
  bool Attempt(const std::function<void()>& step) {
    if (stopped_) return false;
    try {
      step();
    } catch (const Interrupted&) {
      stopped_ = true;
    } catch (const HarnessError&) {
      stopped_ = true;
      error_ = std::current_exception();
    }
    return !stopped_;
  }

  KnownCheck Remembered(const KnownIssue& issue, const std::string& hardware) const {
    KnownCheck check = Unchecked(issue);
    const auto recall = [&](const Results& run) {
      const auto then = std::ranges::find(run.known_issues, issue.id, &KnownCheck::id);
      if (then == run.known_issues.end()) return;
      check.present_on = then->present_on;
      // Results that name no hardware are taken to be from this one.
      check.fixed_on =
          then->status == KnownStatus::kFixed && then->fixed_on.empty() ? hardware : then->fixed_on;
    };
    std::ranges::for_each(past_.others, recall);
    recall(past_.own);
    return check;
  }

  std::vector<KnownCheck> CheckIssues(std::vector<KnownIssue> issues, Rerunner& rerunner) {
    std::erase_if(issues, [](const KnownIssue& issue) { return issue.closed; });
    std::vector<IssueReport> reports;
    ExampleRules all{.others = CausesOf(issues), .holds_support = !past_.others.empty()};
    for (const KnownIssue& issue : issues) {
      IssueReport& report = reports.emplace_back(Remembered(issue, rerunner.backend().Hardware()));
      Attempt([&] { RecheckWitnesses(issue, report, rerunner); });
      if (!report.finding) all.absent.push_back(&issue);
    }
    std::vector<KnownCheck> checks;
    std::vector<Failure> strangers;
    for (size_t i = 0; i < issues.size(); ++i) {
      ExampleRules rules = all;
      std::erase(rules.absent, &issues[i]);
      std::erase_if(rules.others, [&](const Cause& cause) { return cause.id == issues[i].id; });
      IssueReport& report = reports[i];
      Attempt([&] { RecheckExamples(issues[i], rules, report, rerunner); });
      campaign_.docket().Excuse(issues[i], checks.emplace_back(report.check));
      if (report.finding) campaign_.docket().Restore(*std::move(report.finding));
      std::ranges::move(report.strangers, std::back_inserter(strangers));
    }
    // Another issue may explain them.
    for (const Failure& failure : strangers) {
      if (!Attempt([&] {
            campaign_.docket().PlaceOrDefer(rerunner.target(), failure, rerunner.Used());
          }))
        campaign_.docket().Defer(rerunner.target(), failure);
    }
    return checks;
  }

  void CheckSupport(Rerunner& rerunner) {
    std::set<std::string> seen;
    // An interrupted night has a sample of its own only if it got this far.
    for (const Results& run : past_.others) {
      const auto backend =
          std::ranges::find(run.backends, rerunner.backend().name, &BackendResults::name);
      if (backend == run.backends.end()) continue;
      for (const Support& support : backend->supported) {
        if (support.trials.empty() || !seen.insert(support.hardware).second ||
            Attempt([&] { RecheckSupport(support, past_.is_wanted, rerunner); })) {
          continue;
        }
        campaign_.scoreboard().WithTally(rerunner.target(),
                                         [&](Tally& tally) { tally.CarrySupport(support); });
      }
    }
  }

  Campaign& campaign_;
  std::span<const KnownIssue> issues_;
  const Past& past_;
  std::vector<std::pair<const Finding*, Origin>> findings_;
  bool stopped_ = false;
  std::exception_ptr error_;
};

}  // namespace

void Recheck(Campaign& campaign, std::span<const KnownIssue> issues, const Past& past) {
  Rechecker(campaign, issues, past).Run();
}

void TakeAsKnown(Campaign& campaign, std::span<const KnownIssue> issues) {
  for (const Target& target : campaign.targets()) {
    for (const KnownIssue& issue : IssuesFor(issues, target.description)) {
      if (!issue.closed) campaign.docket().Excuse(issue, Unchecked(issue));
    }
  }
}

}  // namespace convfuzz

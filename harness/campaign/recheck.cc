#include "harness/campaign/recheck.h"

#include <algorithm>

#include "harness/triage/retrace.h"
#include "harness/triage/triage.h"

namespace convfuzz {
namespace {

class Rechecker {
 public:
  Rechecker(Campaign& campaign, size_t target)
      : campaign_(campaign),
        target_(target),
        backend_(campaign.targets()[target].description),
        patient_(campaign.targets()[target], campaign.limits()),
        impatient_(campaign.targets()[target], Impatient(campaign.limits(), backend_)) {}

  KnownStatus Check(const KnownIssue& issue) {
    KnownStatus status = Check(issue, issue.facets[0]);
    for (size_t i = 1; i < issue.facets.size() && status != KnownStatus::kPresent; ++i) {
      if (Check(issue, issue.facets[i]) == KnownStatus::kPresent) status = KnownStatus::kPresent;
    }
    return status;
  }

  bool IsFixed(const Finding& finding) {
    if (!finding.HasTrigger() || finding.rate < 1) return false;
    return std::ranges::any_of(
        VariantsOf(finding.minimal, finding.kinds), [&](const Variant& variant) {
          return PassesOnSamePath(
              finding.minimal, finding.families,
              campaign_.oracle().CheckOne(finding.minimal, variant, Fresh(finding.kinds)));
        });
  }

  void Replay(Finding finding) {
    finding.version = backend_.version;
    bool passed = false;
    for (const Variant& variant : VariantsOf(finding.minimal, finding.kinds)) {
      Runner& runner = Fresh(finding.kinds);
      if (!finding.history.empty())
        ReplayHistory(finding.history, variant, campaign_.oracle(), runner);
      const Outcome outcome = campaign_.oracle().CheckOne(finding.minimal, variant, runner);
      campaign_.Count(target_, finding.minimal, TraitsOf(finding.minimal), outcome);
      passed |= PassesOnSamePath(finding.minimal, finding.families, outcome);
      if (!outcome.failing) continue;
      Failure failure = Failure::Of(outcome, variant);
      failure.history = finding.history;
      if (campaign_.Attribute(target_, failure)) return;
      if (!finding.triaged || finding.known || !finding.kinds.contains(outcome.verdict)) {
        return campaign_.Defer(target_, std::move(failure), {});
      }
      finding.fixed = false;
      finding.count = 1;
      return campaign_.Resume(target_, std::move(finding));
    }
    finding.fixed = passed && finding.HasTrigger() && finding.rate == 1 && !finding.known;
    if (finding.fixed) campaign_.Resume(target_, std::move(finding));
  }

 private:
  KnownStatus Check(const KnownIssue& issue, const Facet& facet) {
    bool passed = false;
    for (const Variant& variant : VariantsOf(facet.witness, facet.kinds)) {
      Runner& runner = Fresh(facet.kinds);
      const Evidence evidence = campaign_.oracle().Examine(facet.witness, variant, runner);
      const Outcome& outcome = evidence.outcome;
      passed |= PassesOnSamePath(facet.witness, facet.families, outcome);
      if (!IsFailure(outcome.verdict)) continue;
      const Failure failure = Failure::Of(outcome, variant);
      if (!facet.Has(failure.signature)) {
        campaign_.Defer(target_, failure, {});
        return KnownStatus::kUnconfirmed;
      }
      Finding finding = Finding::Untriaged(failure, backend_);
      AddEvidence(finding, evidence, variant, campaign_.oracle(), Fresh(facet.kinds));
      finding.id = issue.id;
      finding.known = finding.triaged = true;
      finding.trigger.traits = facet.trigger.present;
      finding.facets = {facet};
      campaign_.Keep(std::move(finding));
      return KnownStatus::kPresent;
    }
    return passed && !issue.flaky ? KnownStatus::kFixed : KnownStatus::kUnconfirmed;
  }
  std::vector<Variant> VariantsOf(const Case& c, const std::set<Verdict>& kinds) {
    if (!c.found_on || c.found_on->options.empty()) return backend_.variants;
    const std::optional<Variant> variant = Retrace(c, backend_, campaign_.oracle(), Fresh(kinds));
    return variant ? std::vector{*variant} : std::vector<Variant>{};
  }

  // A framework takes too long to start for each witness to get a worker of its own.
  Runner& Fresh(const std::set<Verdict>& kinds) {
    Runner& runner = kinds.contains(Verdict::kHang) ? impatient_ : patient_;
    if (!backend_.IsSlow()) runner.Restart();
    return runner;
  }

  Campaign& campaign_;
  size_t target_;
  const Description& backend_;
  WorkerRunner patient_;
  WorkerRunner impatient_;
};

}  // namespace

void Recheck(Campaign& campaign, std::span<const KnownIssue> issues, std::vector<Finding> earlier) {
  // Nothing is saved meanwhile, so that what is on disk stays whole until all of it is taken up.
  bool stopped = false;
  const auto unless_stopped = [&](auto step, auto otherwise) {
    try {
      return stopped ? otherwise : step();
    } catch (const Interrupted&) {
      stopped = true;
      return otherwise;
    }
  };
  for (size_t target = 0; target < campaign.targets().size(); ++target) {
    const Description& backend = campaign.targets()[target].description;
    Rechecker rechecker(campaign, target);
    for (const KnownIssue& issue : issues) {
      if (!issue.AppliesTo(backend)) continue;
      campaign.Excuse(
          issue, unless_stopped([&] { return rechecker.Check(issue); }, KnownStatus::kUnconfirmed));
    }
    for (Finding& finding : earlier) {
      if (finding.backend != backend.name) continue;
      finding.fixed = unless_stopped([&] { return rechecker.IsFixed(finding); }, finding.fixed);
      campaign.Resume(target, finding);
    }
  }
}

void ReplayFindings(Campaign& campaign, std::span<const Finding> past) {
  for (size_t target = 0; target < campaign.targets().size(); ++target) {
    Rechecker rechecker(campaign, target);
    for (const Finding& finding : past) {
      if (finding.backend != campaign.targets()[target].name() ||
          !IsFailure(finding.signature.kind))
        continue;
      try {
        rechecker.Replay(finding);
      } catch (const Interrupted&) {
        campaign.Resume(target, finding);
      }
    }
  }
}

void TakeAsKnown(Campaign& campaign, std::span<const KnownIssue> issues) {
  for (const KnownIssue& issue : issues) {
    for (const Target& target : campaign.targets()) {
      if (issue.AppliesTo(target.description)) campaign.Excuse(issue, KnownStatus::kUnconfirmed);
    }
  }
}

}  // namespace convfuzz

#include "harness/campaign/recheck_support.h"

#include <fmt/format.h>

#include <map>

#include "harness/triage/retrace.h"

namespace convfuzz {
namespace {

struct Losses {
  std::vector<Trial> lost;
  std::vector<Trial> out_of_reach;
  std::optional<Failure> first;
};

Losses FindLosses(const std::vector<Trial>& trials, Rerunner& rerunner) {
  std::map<std::string, std::vector<Case>> by_options;
  for (const auto& [spelled, options] : trials) by_options[options].push_back(spelled);
  Campaign& campaign = rerunner.campaign();
  Losses losses;
  for (const auto& [options, cases] : by_options) {
    const std::optional<Variant> variant = BaseVariant(rerunner.backend(), options);
    if (!variant) {
      for (const Case& c : cases) losses.out_of_reach.push_back({c, options});
      continue;
    }
    const std::vector<Outcome> outcomes =
        campaign.checker().Check(cases, *variant, rerunner.Used(), false);
    for (size_t i = 0; i < cases.size(); ++i) {
      const Outcome& outcome = outcomes[i];
      campaign.scoreboard().Count(rerunner.target(), *variant, cases[i], TraitsOf(cases[i]),
                                  outcome);
      if (outcome.failing)
        campaign.docket().PlaceOrDefer(rerunner.target(), Failure::Of(outcome, *variant),
                                       rerunner.Used());
      if (outcome.failing || DoesItsJob(*variant, outcome.verdict)) continue;
      losses.lost.push_back({cases[i], variant->options});
      if (losses.first) continue;
      losses.first = {
          cases[i],      *variant,
          kLostSupport,  outcome.path.name,
          outcome.stage, outcome.verdict == Verdict::kFallback ? "it falls back" : outcome.reason};
    }
  }
  return losses;
}

}  // namespace

void RecheckSupport(const Support& support, const std::function<bool(const TraitSet&)>& is_wanted,
                    Rerunner& rerunner) {
  const bool same_hardware = support.hardware == rerunner.backend().Hardware();
  std::vector<Trial> due;
  std::vector<Trial> kept;
  for (const Trial& trial : support.trials)
    (same_hardware && is_wanted(TraitsOf(trial.spelled)) ? due : kept).push_back(trial);
  Losses losses = FindLosses(due, rerunner);
  kept.insert(kept.end(), losses.out_of_reach.begin(), losses.out_of_reach.end());
  rerunner.campaign().scoreboard().WithTally(
      rerunner.target(), [&](Tally& tally) { tally.CarrySupport({support.hardware, kept}); });
  if (!losses.first) return;
  Finding finding = Finding::Untriaged(*losses.first, rerunner.backend());
  finding.triaged = true;
  finding.count = std::ssize(losses.lost);
  finding.reason =
      fmt::format("no longer executes {} of {} cases that it executed before: {}",
                  losses.lost.size(), due.size() - losses.out_of_reach.size(), finding.reason);
  finding.others = std::move(losses.lost);
  rerunner.campaign().docket().Restore(std::move(finding));
}

void RecheckLostSupport(Finding finding, Rerunner& rerunner) {
  if (finding.fixed) return;
  finding.version = rerunner.backend().version;
  finding.absence = Absence::kOutOfReach;
  if (finding.hardware == rerunner.backend().Hardware()) {
    Losses losses = FindLosses(finding.others, rerunner);
    finding.fixed = losses.lost.empty() && losses.out_of_reach.empty();
    if (finding.fixed || !losses.lost.empty()) finding.absence.reset();
    finding.count = std::ssize(losses.lost);
    finding.others = std::move(losses.lost);
    finding.others.insert(finding.others.end(), losses.out_of_reach.begin(),
                          losses.out_of_reach.end());
  }
  rerunner.campaign().docket().Restore(std::move(finding));
}

}  // namespace convfuzz

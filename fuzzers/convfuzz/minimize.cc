// `convfuzz minimize`
#include <fmt/format.h>

#include <algorithm>

#include "fuzzers/convfuzz/replay.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/recheck.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/triage/retrace.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

constexpr int kMostNeighbours = 12;

// Works up the failure on the first variant that has one.
void MinimizeOn(Campaign& campaign, const Replay& replay, const Venue& venue) {
  WorkerRunner runner(campaign.targets()[venue.target], campaign.limits());
  for (const Variant& variant : venue.variants) {
    if (!replay.history.empty()) ReplayHistory(replay.history, variant, runner);
    const Outcome outcome = campaign.checker().CheckOne(replay.spelled, variant, runner);
    campaign.scoreboard().Count(venue.target, variant, replay.spelled, TraitsOf(replay.spelled),
                                outcome);
    if (!outcome.failing) continue;
    const Failure failure = Failure::Of(outcome, variant);
    const Placement placement = campaign.docket().Place(venue.target, failure, runner);
    campaign.docket().WorkUp(venue.target, placement.unexplained.value_or(failure), placement.id);
    return;
  }
}

}  // namespace

int RunMinimize(const RunFlags& flags, const std::string& path) {
  Run run("minimize", flags);
  auto [replays, errors] = LoadReplays({&path, 1});
  if (!errors.empty()) throw InputError(errors[0]);
  if (replays.size() > 1) {
    throw InputError(fmt::format("{} holds {} cases; name one", path, replays.size()));
  }
  const std::vector<Target> targets =
      PlaceReplays(replays, flags.selection, run.checker(), run.limits());
  run.Open(flags.out.empty() ? NewFolderName("minimize") : flags.out);
  size_t asked_for = 0;
  const Results results = run.Conduct(targets, {}, {}, [&](Campaign& campaign) {
    TakeAsKnown(campaign, run.known());
    campaign.RunJobs(1, [&](int) {
      for (const Venue& venue : replays[0].venues) MinimizeOn(campaign, replays[0], venue);
      asked_for = campaign.docket().CountFindings([](const Finding&) { return true; });
      // Most failures beside this one turn out to be the same bug in another implementation.
      const bool slow = std::ranges::any_of(targets, &Budget::IsTight, &Target::budget);
      for (int left = slow ? 0 : kMostNeighbours; left > 0 && campaign.docket().TriageNext();
           --left) {
      }
    });
  });
  for (size_t i = 0; i < results.findings.size(); ++i) {
    if (i == asked_for) fmt::print("Also met on the way:\n\n");
    fmt::print("{}\n", FormatFinding(results.findings[i], results));
  }
  if (results.findings.empty())
    fmt::print("{}: it does not fail, so there is nothing to minimize\n", Printable(path));
  return run.Conclude(results);
}

}  // namespace convfuzz

// `convfuzz conform`
#include "harness/conform/conform.h"

#include <fmt/format.h>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/replay.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/recheck.h"
#include "harness/campaign/results_file.h"
#include "harness/conform/suite.h"
#include "harness/system/error.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

std::vector<NamedCase> ChooseCases(const ConformFlags& flags) {
  std::vector<NamedCase> cases;
  if (flags.level != "none") {
    cases = LoadSuite(SuitePath(flags.suite)).cases;
  }
  if (flags.level == "quick") std::erase_if(cases, std::not_fn(IsQuick));
  std::set<std::string> names;
  auto [replays, errors] = LoadReplays(flags.paths);
  if (!errors.empty()) throw InputError(errors[0]);
  for (Replay& own : replays) {
    const std::string name = "own/" + own.path.lexically_normal().relative_path().string();
    if (names.insert(name).second) cases.push_back({name, std::move(own.spelled)});
  }
  if (cases.empty()) throw InputError("--level none runs only your own cases; name some");
  return cases;
}

}  // namespace

int RunConform(const ConformFlags& flags) {
  const Shard shard = ParseShard(flags.shard);
  Run run("conform", flags.run);
  std::vector<NamedCase> all = ChooseCases(flags);
  const std::vector<Target> targets = OpenTargets(flags.run.selection, run.limits());
  const Pins pins = flags.supported.empty() ? Pins{} : LoadPins(flags.supported, targets, all);
  run.Open(flags.run.out.empty() ? NewFolderName("conform") : flags.run.out);

  Results start;
  if (flags.level != "none") start.suite = fmt::format("{} {}", flags.suite, flags.level);
  for (size_t i = shard.index - 1; i < all.size(); i += shard.count)
    start.cases.push_back(std::move(all[i]));
  const Results results = run.Conduct(targets, start, {.shard = shard}, [&](Campaign& campaign) {
    Recheck(campaign, run.known());
    // The user's own cases need not suit every variant.
    for (size_t target = 0; target < targets.size() && flags.level != "none"; ++target)
      campaign.scoreboard().WithTally(target, &Tally::ExpectEveryVariant);
    Conform(campaign, start.cases, pins, run.jobs(), !flags.no_triage);
  });
  fmt::print("{}", FormatSummary(results));
  return run.Conclude(results);
}

}  // namespace convfuzz

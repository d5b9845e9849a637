// `convfuzz conform`
#include "harness/conform/conform.h"

#include <fmt/format.h>
#include <fnmatch.h>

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

struct Choice {
  std::vector<NamedCase> cases;
  std::vector<NamedCase> others;  // The rest of the suite.
};

Choice ChooseFromSuite(const ConformFlags& flags) {
  Suite suite = flags.level == "none" ? Suite() : LoadSuite(SuiteFolder(), flags.suite);
  std::set<std::string> matched;
  Choice choice;
  for (NamedCase& c : suite.cases) {
    bool is_wanted = flags.profiles.empty();
    for (const std::string& pattern : flags.profiles) {
      if (c.profile.empty() || fnmatch(pattern.c_str(), c.profile.c_str(), 0) != 0) continue;
      is_wanted = true;
      matched.insert(pattern);
    }
    is_wanted &= flags.level == "full" || suite.IsQuick(c);
    (is_wanted ? choice.cases : choice.others).push_back(std::move(c));
  }
  for (const std::string& pattern : flags.profiles) {
    if (matched.contains(pattern)) continue;
    throw InputError(fmt::format(
        "--profile {} matches no profile of this suite and level; write TYPE/CAPABILITY, as in "
        "f32/2d or 'qint8/*'",
        pattern));
  }
  return choice;
}

Choice ChooseCases(const ConformFlags& flags) {
  Choice choice = ChooseFromSuite(flags);
  std::vector<NamedCase>& cases = choice.cases;
  std::set<std::string> names;
  auto [replays, errors] = LoadReplays(flags.paths);
  if (!errors.empty()) throw InputError(errors[0]);
  for (Replay& own : replays) {
    const std::string name = "own/" + own.path.lexically_normal().relative_path().string();
    if (names.insert(name).second) cases.push_back({name, std::move(own.spelled)});
  }
  if (cases.empty()) throw InputError("--level none runs only your own cases; name some");
  return choice;
}

// A pinned case of the suite runs at any level.
Pins PinCases(const std::string& path, std::span<const Target> targets, Choice& choice) {
  Pins pins = LoadPins(path, targets, choice.cases, choice.others);
  std::set<std::string> names;
  for (const auto& [backend, name] : pins) names.insert(name);
  for (const NamedCase& c : choice.others) {
    if (names.contains(c.name)) choice.cases.push_back(c);
  }
  return pins;
}

}  // namespace

int RunConform(const ConformFlags& flags) {
  const Shard shard = ParseShard(flags.shard);
  Run run("conform", flags.run);
  Choice choice = ChooseCases(flags);
  const std::vector<Target> targets = OpenTargets(flags.run.selection, run.limits());
  const Pins pins = flags.supported.empty() ? Pins{} : PinCases(flags.supported, targets, choice);
  std::vector<NamedCase>& all = choice.cases;
  std::vector<Claims> claims;
  claims.reserve(targets.size());
  for (const Target& target : targets) claims.push_back(ClaimsOf(target.description, all));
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
    Conform(campaign, start.cases, claims, pins, run.jobs(), !flags.no_triage);
  });
  fmt::print("{}", FormatSummary(results));
  return run.Conclude(results);
}

}  // namespace convfuzz

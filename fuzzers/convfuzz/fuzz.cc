// `convfuzz fuzz`
#include "harness/campaign/fuzz.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/recheck.h"
#include "harness/campaign/results_file.h"
#include "harness/system/error.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

constexpr double kDefaultSeconds = 60;

std::vector<std::string> Terms(std::span<const std::string> lists) {
  std::vector<std::string> terms;
  for (const std::string& list : lists) {
    for (const auto part : std::views::split(list, ',')) {
      std::string term(part.begin(), part.end());
      std::erase(term, ' ');
      terms.push_back(std::move(term));
    }
  }
  return terms;
}

std::function<bool(const Docket&)> GoalOf(const FuzzFlags& flags) {
  if (!flags.max_findings && flags.until.empty()) return nullptr;
  std::vector<std::string> terms = Terms(flags.until);
  std::optional<Verdict> kind;
  std::erase_if(terms, [&](const std::string& term) {
    if (!term.starts_with("kind=")) return false;
    kind = FromName<Verdict>(term.substr(term.find('=') + 1));
    if (!kind) throw InputError(fmt::format("--until: {} does not name a verdict", term));
    return true;
  });
  const auto is_wanted = [kind, pattern = TraitPattern::Parse(terms)](const Finding& finding) {
    return finding.IsNew() && finding.triaged && (!kind || finding.kinds.contains(*kind)) &&
           pattern.Matches(TraitsOf(finding.minimal));
  };
  return [is_wanted, count = flags.max_findings.value_or(1)](const Docket& docket) {
    return docket.CountFindings(is_wanted) >= count;
  };
}

void CheckResumable(const Results& earlier, std::span<const Target> targets,
                    const std::string& out) {
  const auto is_same = [](const BackendResults& then, const Target& target) {
    const BackendResults now = BackendResults::Of(target.description);
    return then.name == now.name && then.version == now.version && then.variants == now.variants;
  };
  const auto is_selected = [&](const BackendResults& then) {
    return std::ranges::any_of(targets,
                               [&](const Target& target) { return is_same(then, target); });
  };
  const auto other = std::ranges::find_if_not(earlier.backends, is_selected);
  if (other == earlier.backends.end()) return;
  throw InputError(fmt::format(
      "{} holds a run of {} {}, which is not selected in that version and those variants; select "
      "it to resume, or give another --out",
      out, other->name, other->version));
}

}  // namespace

int RunFuzz(const FuzzFlags& flags) {
  FuzzPlan plan{.seconds = flags.seconds || flags.cases ? flags.seconds : kDefaultSeconds,
                .cases = flags.cases,
                .seed = flags.seed.value_or(std::random_device()()),
                .aim = {.only = TraitPattern::Parse(Terms(flags.only)), .guided = !flags.unguided},
                .triage = !flags.no_triage};
  const auto goal = GoalOf(flags);
  for (const std::string& list : flags.skip)
    plan.aim.skip.push_back(TraitPattern::Parse(Terms({&list, 1})));
  for (const Guide guide : AllValues<Guide>()) {
    if (std::ranges::count(flags.without, Name(guide)) > 0) plan.aim.without.insert(guide);
  }
  const Shard shard = ParseShard(flags.shard);

  Run run("fuzz", flags.run, plan.seconds);
  plan.jobs = run.jobs();
  std::optional<Corpus> corpus;
  if (!flags.corpus.empty()) plan.corpus = &corpus.emplace(flags.corpus);
  if (corpus) ReportLeftOut(corpus->errors());
  Past past{.keeps_every_backend = flags.keeps_every_backend,
            .is_wanted = [&](const TraitSet& traits) { return plan.aim.Misses(traits) == 0; }};
  for (const std::string& path : flags.replay) past.others.push_back(LoadResults(path));
  const std::vector<Target> targets = OpenTargets(flags.run.selection, run.limits());
  const std::string out = flags.run.out.empty() ? NewFolderName("fuzz") : flags.run.out;
  Results results = run.Open(out).value_or(Results{});
  CheckResumable(results, targets, out);
  plan.stream = results.sittings.size() * kMaxShards + shard.index - 1;
  fmt::print("{} with seed {}.\n", results.sittings.empty() ? "Fuzzing" : "Resuming", plan.seed);
  std::fflush(stdout);

  past.own = {.findings = std::exchange(results.findings, {}),
              .known_issues = results.known_issues};
  results = run.Conduct(targets, std::move(results), {plan.seed, shard}, [&](Campaign& campaign) {
    for (size_t target = 0; target < targets.size(); ++target)
      campaign.scoreboard().WithTally(
          target, [&](Tally& tally) { tally.SampleSupport(campaign.targets()[target].budget()); });
    Recheck(campaign, run.known(), past);
    campaign.docket().SetGoal(goal);
    if (flags.no_survey) campaign.docket().SkipSurveys();
    Fuzz(campaign, plan);
  });
  fmt::print("{}", FormatSummary(results));
  return run.Conclude(results);
}

}  // namespace convfuzz

// `convfuzz repro`
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/replay.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/recheck.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/triage/evidence.h"
#include "harness/triage/retrace.h"
#include "reports/finding_view.h"

namespace convfuzz {
namespace {

std::string DebugCommand(const Replay& replay, const Target& target, const Variant& variant) {
  if (target.shell_line.empty())
    return "`convfuzz minimize` exports a script to run under gdb or pdb";
  std::string line =
      fmt::format("OMP_WAIT_POLICY=passive gdb -ex run --args {} --options {} --replay",
                  target.shell_line, ShellQuoted(variant.options));
  for (const auto& path : replay.history_paths) line += ' ' + ShellQuoted(absolute(path));
  return Printable(line + ' ' + ShellQuoted(absolute(replay.path)));
}

// Of one file.
struct Report {
  std::string text;
  std::vector<Row> rows;
};

// Prints and records reports in the order of their files, whichever job ends first. Thread-safe.
class ReportQueue {
 public:
  explicit ReportQueue(Scoreboard& scoreboard) : scoreboard_(scoreboard) {}
  ReportQueue(const ReportQueue&) = delete;
  ReportQueue& operator=(const ReportQueue&) = delete;
  // After an interruption, some still wait for an earlier one.
  ~ReportQueue() {
    for (auto& [index, report] : waiting_) Emit(report);
  }

  void Add(size_t index, Report report) {
    const std::lock_guard lock(mutex_);
    waiting_[index] = std::move(report);
    for (; waiting_.contains(next_); ++next_) Emit(waiting_.extract(next_).mapped());
  }

 private:
  void Emit(Report& report) {
    std::fwrite(report.text.data(), 1, report.text.size(), stdout);
    std::fflush(stdout);
    scoreboard_.AddRows(std::move(report.rows));
  }

  Scoreboard& scoreboard_;
  std::mutex mutex_;
  std::map<size_t, Report> waiting_;
  size_t next_ = 0;
};

class Replayer {
 public:
  Replayer(Campaign& campaign, bool debug, bool export_programs)
      : campaign_(campaign), debug_(debug), export_programs_(export_programs) {
    for (const Target& target : campaign.targets())
      runners_.emplace_back(target, campaign.limits());
  }

  void Run(const Replay& replay, const Venue& venue, Report& report) {
    std::vector<Group> groups;
    for (const Variant& variant : venue.variants) {
      Group next = RunOne(replay, venue.target, variant, report.rows);
      const auto same = std::ranges::find_if(groups, [&](const Group& group) {
        return group.verdict == next.verdict && group.details == next.details;
      });
      same == groups.end() ? groups.push_back(std::move(next)) : same->variants.push_back(&variant);
    }
    const Target& target = campaign_.targets()[venue.target];
    const std::string name = Printable(replay.path.string());
    for (const Group& group : groups) {
      const size_t more = group.variants.size() - 1;
      const std::string& options = group.variants[0]->options;
      report.text +=
          fmt::format("{}: {} on {}{}{}{}\n{}", name, group.verdict, target.name(),
                      options.empty() ? "" : ":", Printable(options),
                      more > 0 ? fmt::format(" and {} more variants", more) : "", group.details);
      if (debug_)
        report.text +=
            fmt::format("  debug: {}\n", DebugCommand(replay, target, *group.variants[0]));
    }
  }

 private:
  // Variants with the same outcome are printed once.
  struct Group {
    std::string verdict;
    std::string details;
    std::vector<const Variant*> variants;
  };

  Group RunOne(const Replay& replay, size_t target, const Variant& variant,
               std::vector<Row>& rows) {
    const Case& c = replay.spelled;
    const Description& backend = campaign_.targets()[target].description;
    const Checker& checker = campaign_.checker();
    WorkerRunner& runner = runners_[target];
    // A finding was confirmed in a new worker, but a framework takes seconds to start one.
    const bool fresh = !replay.history.empty() ||
                       (c.found_on && campaign_.targets()[target].budget().AffordsRestarts());
    if (fresh) ReplayHistory(replay.history, variant, runner);
    Evidence evidence = fresh ? checker.Examine(c, variant, runner)
                              : Evidence{checker.CheckOne(c, variant, runner)};
    const Outcome& outcome = evidence.outcome;
    bool examined = fresh;
    if (!fresh && outcome.failing) {
      Evidence closer = checker.Examine(c, variant, runner);
      examined = closer.outcome.failing.has_value();
      if (examined) evidence = std::move(closer);
    }
    campaign_.scoreboard().Count(target, variant, c, TraitsOf(c), outcome);
    Row row{replay.path,     backend.name,      variant.options,
            outcome.verdict, outcome.path.name, outcome.reason};
    row.deviation = outcome.deviation;
    Group group{std::string(Name(outcome.verdict)), FormatEvidence(evidence, "  "), {&variant}};
    if (outcome.failing) {
      // Whatever went wrong may have damaged the process.
      if (campaign_.targets()[target].budget().AffordsRestarts()) runner.Restart();
      const Failure failure = Failure::Of(outcome, variant);
      const Placement placement = campaign_.docket().Place(target, failure, runner);
      Finding finding = Finding::Untriaged(failure, backend);
      if (placement.known) {
        finding.id = placement.id;
        finding.known = true;
        finding.count = 0;
        group.verdict +=
            fmt::format(" (known: {}{})", placement.id, placement.verified ? "" : ", unverified");
      } else if (placement.unexplained && placement.unexplained->spelled != failure.spelled) {
        group.details += fmt::format(
            "  no known issue explains it; with the trigger taken out, it is {}: {}\n",
            Name(placement.unexplained->signature.kind), BareCase(placement.unexplained->spelled));
      }
      if (export_programs_ && examined) AddEvidence(finding, evidence, variant, runner);
      row.finding = campaign_.docket().Keep(std::move(finding));
    } else if (IsRight(outcome.verdict) && c.found_on && c.found_on->backend == backend.name &&
               !PassesOnSamePath(c, {}, outcome)) {
      group.details += Printable(fmt::format("  this did not reach {}, where it was found, but {}",
                                             c.found_on->implementation, outcome.path.name)) +
                       '\n';
    }
    rows.push_back(std::move(row));
    return group;
  }

  Campaign& campaign_;
  bool debug_;
  bool export_programs_;
  std::deque<WorkerRunner> runners_;
};

}  // namespace

int RunRepro(const ReproFlags& flags) {
  Run run("repro", flags.run);
  auto [replays, errors] = LoadReplays(flags.paths);
  ReportLeftOut(errors);
  if (replays.empty()) return kExitBadInput;
  const std::vector<Target> targets =
      PlaceReplays(replays, flags.run.selection, run.checker(), run.limits());
  const bool saves = !flags.run.out.empty();
  if (saves) run.Open(flags.run.out);
  Results start;
  for (const Replay& replay : replays) start.cases.push_back({replay.path, replay.spelled});
  const int code = run.Conclude(run.Conduct(targets, start, {}, [&](Campaign& campaign) {
    TakeAsKnown(campaign, run.known());
    ReportQueue queue(campaign.scoreboard());
    std::atomic<size_t> next = 0;
    campaign.RunJobs(run.jobs(), [&](int) {
      Replayer replayer(campaign, flags.debug, saves);
      for (size_t i = next++; i < replays.size(); i = next++) {
        Report report;
        for (const Venue& venue : replays[i].venues) replayer.Run(replays[i], venue, report);
        queue.Add(i, std::move(report));
      }
    });
  }));
  if (errors.empty()) return code;
  throw InputError(fmt::format("{} of {} files could not be read, and were left out", errors.size(),
                               errors.size() + replays.size()));
}

}  // namespace convfuzz

#include "fuzzers/convfuzz/run.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/system/host.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

std::atomic<bool> signalled = false;

void CatchSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { signalled = true; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    // `nohup` has asked for a hangup to be ignored.
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  // Passing a limit on file size then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void ShowProgress(const Headline& now) {
  if (!now.step.empty()) {
    fmt::print(stderr, "\r\x1b[K{:.0f} s  {}  {} findings", now.seconds, now.step, now.findings);
    return;
  }
  fmt::print(
      stderr, "\r\x1b[K{:.0f} s  {} cases ({:.0f}/s)  {} failures  {} findings  {} to triage",
      now.seconds, now.cases, now.cases / now.seconds, now.failures, now.findings, now.waiting);
}

}  // namespace

std::string NewFolderName(const std::string& command) {
  return fmt::format("convfuzz-out/{}-{:%Y%m%d-%H%M%S}-{}", command,
                     fmt::localtime(std::time(nullptr)), getpid());
}

void ReportLeftOut(const std::vector<std::string>& errors) {
  for (const std::string& error : errors)
    fmt::print(stderr, "convfuzz: {}\n", Printable(error, "  "));
}

int ExplainExitCode(const Results& results) {
  std::fflush(stdout);
  if (results.HasHarnessErrors()) {
    fmt::print(stderr,
               "convfuzz: a worker or convfuzz itself is at fault; see the harness errors\n");
    return kExitHarness;
  }
  const std::optional<std::string> doubt = results.Doubt();
  if (doubt) fmt::print(stderr, "convfuzz: {}\n", Printable(*doubt));
  if (std::ranges::any_of(results.findings, &Finding::IsNew)) return kExitNewFailure;
  return results.complete && !doubt ? kExitClean : kExitHarness;
}

Run::Run(std::string command, const RunFlags& flags, std::optional<double> seconds)
    : command_(std::move(command)),
      limits_{flags.timeout.value_or(0)},
      jobs_(flags.jobs.value_or(UsableCores())) {
  if (flags.memory_mib) limits_.memory_bytes = static_cast<size_t>(*flags.memory_mib) << 20;
  CatchSignals();
  // The last moments are for ending the workers and saving.
  const double end = seconds ? *seconds - std::min(0.3, 0.05 * *seconds) : HUGE_VAL;
  limits_.should_stop = [clock = clock_, end] { return signalled || clock.Seconds() > end; };
  for (const std::string& path : flags.known) {
    for (KnownIssue& issue : LoadKnownIssues(path)) {
      if (std::ranges::count(known_, issue.id, &KnownIssue::id) > 0) {
        throw InputError(
            fmt::format("{}: the id \"{}\" is also in an earlier file", path, issue.id));
      }
      known_.push_back(std::move(issue));
    }
  }
}

std::optional<Results> Run::Open(const std::string& out) {
  const std::optional<Results>& earlier = folder_.emplace(out).earlier();
  if (earlier && earlier->command != command_) {
    throw InputError(
        fmt::format("{} holds the results of `{}`; give another --out", out, earlier->command));
  }
  return earlier;
}

Results Run::Conduct(std::span<const Target> targets, Results results, Sitting sitting,
                     const std::function<void(Campaign&)>& work) {
  const auto applies = [&](const KnownIssue& issue) {
    return std::ranges::any_of(targets,
                               [&](const Target& t) { return issue.AppliesTo(t.description); });
  };
  if (!known_.empty() && std::ranges::none_of(known_, applies)) {
    fmt::print(stderr, "None of the known issues is for these backends and versions.\n");
  }
  results.command = command_;
  sitting.cpu = CpuName();
  results.sittings.push_back(std::move(sitting));
  Observer observer{[this](const Results& now) {
    if (folder_) folder_->Save(now);
  }};
  if (isatty(STDERR_FILENO) != 0 && command_ != "repro") observer.show = ShowProgress;
  Campaign campaign(targets, checker_, limits_, std::move(results), clock_, observer);
  std::exception_ptr error;
  try {
    work(campaign);
  } catch (...) {
    error = std::current_exception();
  }
  if (observer.show) fmt::print(stderr, "\r\x1b[K");
  results = campaign.Snapshot();
  results.complete = results.sittings.back().finished = !error && !signalled;
  try {
    observer.save(results);
    if (folder_) folder_->Publish(results);
  } catch (const HarnessError&) {
    error = std::current_exception();
  }
  if (!error) return results;
  // On a full disk, this is the only record of the latest findings.
  results.complete = false;
  if (!results.findings.empty()) fmt::print("{}", FormatSummary(results));
  std::rethrow_exception(error);
}

int Run::Conclude(const Results& results) const {
  if (folder_) fmt::print("{}", folder_->Directions());
  return ExplainExitCode(results);
}

}  // namespace convfuzz

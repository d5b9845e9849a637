#include "harness/campaign/campaign.h"

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

namespace convfuzz {
namespace {

constexpr double kCheckpointSeconds = 2;
constexpr double kSavingShare = 0.02;  // Of the run's time, for checkpoints with no new finding.

}  // namespace

Campaign::Campaign(std::span<const Target> targets, const Checker& checker, Limits limits,
                   Results results, Stopwatch clock, Observer observer)
    : targets_(targets),
      checker_(checker),
      limits_(std::move(limits)),
      clock_(clock),
      observer_(std::move(observer)),
      results_(std::move(results)),
      earlier_seconds_(results_.Seconds()),
      scoreboard_(targets, results_),
      docket_(targets, checker, limits_,
              {.seconds = [this] { return earlier_seconds_ + seconds(); },
               .changed =
                   [this] {
                     if (!unsaved_.exchange(true)) Wake();
                   },
               .stop = [this] { Stop(); }}) {
  limits_.should_stop = [this, outer = limits_.should_stop] {
    return stopped_ || (outer && outer());
  };
  results_.complete = false;
}

void Campaign::RunJobs(int jobs, const std::function<void(int job)>& job) {
  std::exception_ptr error;
  std::once_flag first_error;
  std::atomic<int> running = jobs;
  const auto guarded = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Interrupted&) {
      Stop();
    } catch (...) {
      Stop();
      std::call_once(first_error, [&] { error = std::current_exception(); });
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(jobs);
  for (int i = 0; i < jobs; ++i) {
    threads.emplace_back([&, i] {
      guarded([&] { job(i); });
      --running;
      Wake();
    });
  }
  guarded([&] { Watch(running); });
  threads.clear();
  MarkProgress();
  if (error) std::rethrow_exception(error);
}

void Campaign::Wake() {
  const std::lock_guard lock(mutex_);
  wake_.notify_one();
}

void Campaign::Watch(const std::atomic<int>& running) {
  double saved_at = 0;
  double cost = 0;
  while (running > 0) {
    MarkProgress();
    if (seconds() - saved_at >
        (unsaved_ ? 4 * cost : std::max(kCheckpointSeconds, cost / kSavingShare))) {
      unsaved_ = false;
      const Stopwatch saving;
      observer_.save(Snapshot());
      cost = saving.Seconds();
      saved_at = seconds();
    }
    if (observer_.show) observer_.show(headline());
    std::unique_lock lock(mutex_);
    if (running > 0) wake_.wait_for(lock, std::chrono::milliseconds(unsaved_ ? 20 : 250));
  }
}

void Campaign::MarkProgress() {
  for (size_t i = 0; i < targets_.size(); ++i) {
    const auto is_its = [&](const Finding& f) { return f.backend == targets_[i].name(); };
    scoreboard_.MarkProgress(i, earlier_seconds_ + seconds(), docket_.CountFindings(is_its));
  }
}

Headline Campaign::headline() const {
  Headline headline{
      .seconds = seconds(), .waiting = docket_.CountWaiting(), .step = scoreboard_.step()};
  std::tie(headline.cases, headline.failures) = scoreboard_.Totals();
  headline.findings = docket_.CountFindings(&Finding::IsNew);
  return headline;
}

Results Campaign::Snapshot() const {
  Results results = results_;
  results.sittings.back().seconds = seconds();
  scoreboard_.AddTo(results);
  docket_.AddTo(results);
  return results;
}

}  // namespace convfuzz

#include "harness/campaign/campaign.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "harness/triage/retrace.h"
#include "harness/triage/triage.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr int kSlideAttempts = 3;
constexpr double kCheckpointSeconds = 2;
constexpr double kSavingShare = 0.02;  // Of the run's time, for checkpoints with no new finding.

Verdict Costliest(const std::set<Verdict>& kinds) {
  for (const Verdict kind : {Verdict::kHang, Verdict::kCrash, Verdict::kMemory}) {
    if (kinds.contains(kind)) return kind;
  }
  return *kinds.begin();
}

}  // namespace

Campaign::Campaign(std::span<const Target> targets, const Oracle& oracle, Limits limits,
                   Results results, Stopwatch clock, Observer observer)
    : targets_(targets),
      oracle_(oracle),
      limits_(std::move(limits)),
      clock_(clock),
      observer_(std::move(observer)),
      earlier_seconds_(results.Seconds()),
      results_(std::move(results)) {
  limits_.should_stop = [this, outer = limits_.should_stop] {
    return stopped_ || (outer && outer());
  };
  results_.complete = false;
  results_.known_issues.clear();
  std::vector<BackendResults> earlier = std::exchange(results_.backends, {});
  for (const Target& target : targets_) {
    BackendResults& backend =
        results_.backends.emplace_back(BackendResults::Of(target.description));
    const auto same = std::ranges::find(earlier, target.name(), &BackendResults::name);
    if (same != earlier.end()) backend += *same;
  }
}

void Campaign::Excuse(const KnownIssue& issue, KnownStatus status) {
  const std::lock_guard lock(mutex_);
  results_.known_issues.push_back({issue.id, issue.backend, status, issue.reason, issue.link});
  std::ranges::sort(results_.known_issues, {}, &KnownCheck::id);
  if (status != KnownStatus::kFixed) ledger_.Excuse(issue);
  Changed();
}

void Campaign::Resume(size_t target, Finding finding) {
  const std::lock_guard lock(mutex_);
  if (finding.triaged || finding.known) {
    ledger_.Restore(std::move(finding));
    return Changed();
  }
  finding.others.insert(finding.others.begin(), {finding.original, finding.variant});
  const Description& backend = targets_[target].description;
  for (const auto& [spelled, options] : finding.others) {
    const Variant variant = BaseVariant(backend, options).value_or(backend.variants[0]);
    backlog_.Push({target,
                   {spelled,
                    WithOptions(variant, options),
                    finding.signature,
                    finding.implementation,
                    finding.stage,
                    finding.reason,
                    finding.log,
                    {},
                    finding.found_after_seconds}});
  }
  Changed();
}

void Campaign::RunJobs(int jobs, const std::function<void(int job)>& job) {
  std::exception_ptr error;
  int running = jobs;
  const auto guarded = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Interrupted&) {
      Stop();
    } catch (...) {
      Stop();
      const std::lock_guard lock(mutex_);
      if (!error) error = std::current_exception();
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(jobs);
  for (int i = 0; i < jobs; ++i) {
    threads.emplace_back([&, i] {
      guarded([&] { job(i); });
      const std::lock_guard lock(mutex_);
      --running;
      wake_.notify_one();
    });
  }
  guarded([&] {
    double saved_at = 0;
    double cost = 0;
    std::unique_lock lock(mutex_);
    while (running > 0) {
      const double waited = seconds() - saved_at;
      const bool due =
          waited > (unsaved_ ? 4 * cost : std::max(kCheckpointSeconds, cost / kSavingShare));
      if (due) unsaved_ = false;
      lock.unlock();
      MarkProgress();
      if (due) {
        const Stopwatch saving;
        observer_.save(Snapshot());
        cost = saving.Seconds();
        saved_at = seconds();
      }
      if (observer_.show) observer_.show(headline());
      lock.lock();
      if (running > 0) wake_.wait_for(lock, std::chrono::milliseconds(unsaved_ ? 20 : 250));
    }
  });
  threads.clear();
  MarkProgress();
  if (error) std::rethrow_exception(error);
}

// Points lie ever further apart, so that a long run has few.
void Campaign::MarkProgress() {
  const std::lock_guard lock(mutex_);
  for (BackendResults& backend : results_.backends) {
    std::vector<ProgressPoint>& points = backend.progress;
    if (points.size() > 1 &&
        points.back().seconds < 1.1 * points[points.size() - 2].seconds + 0.5) {
      points.pop_back();
    }
    points.push_back({earlier_seconds_ + seconds(), backend.counts.Total(),
                      std::ssize(backend.implementations),
                      std::ranges::count(ledger_.findings(), backend.name, &Finding::backend)});
  }
}

void Campaign::Changed() {
  ++generation_;
  unsaved_ = true;
  backlog_.Sweep([this](const Backlog::Item& item) {
    return ledger_.Count(targets_[item.target].description, item.failure) != nullptr;
  });
  wake_.notify_one();
}

void Campaign::Count(size_t target, const Case& c, const TraitSet& traits, const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  results_.backends[target].Count(c.dtype, traits, outcome);
}

void Campaign::CountRestarts(size_t target, double seconds) {
  const std::lock_guard lock(mutex_);
  results_.backends[target].restart_seconds += seconds;
}

void Campaign::AddRows(std::vector<Row> rows) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(rows, std::back_inserter(results_.rows));
}

std::optional<std::string> Campaign::Attribute(size_t target, const Failure& failure) {
  const std::lock_guard lock(mutex_);
  const Finding* finding = ledger_.Count(targets_[target].description, failure);
  return finding == nullptr ? std::nullopt : std::optional(finding->id);
}

void Campaign::Defer(size_t target, Failure failure, const History& history) {
  const std::lock_guard lock(mutex_);
  failure.seconds = earlier_seconds_ + seconds();
  if (!backlog_.Push({target, std::move(failure)}, history)) return;
  unsaved_ = true;
  wake_.notify_one();
}

std::string Campaign::Keep(Finding finding) {
  const std::lock_guard lock(mutex_);
  std::string id = ledger_.Add(std::move(finding)).id;
  Changed();
  return id;
}

// A failure outside the trigger that it led to may have slid into another bug. That bug is then
// accounted for, so the next attempt cannot go there.
std::string Campaign::WorkUp(size_t target, const Failure& failure) {
  const int attempts = targets_[target].description.IsSlow() ? 1 : kSlideAttempts;
  const TraitSet traits = TraitsOf(failure.spelled);
  for (int attempt = 1;; ++attempt) {
    const auto [id, fits] = TriageOnce(target, failure, traits);
    if (fits || attempt == attempts || stopped_) return id;
  }
}

std::pair<std::string, bool> Campaign::TriageOnce(size_t target, const Failure& failure,
                                                  const TraitSet& own) {
  const Target& backend = targets_[target];
  auto [finding, others, is_explained] = Triage(
      failure, backend, oracle_, limits_, [&](const Signature& signature, const TraitSet& traits) {
        const std::lock_guard lock(mutex_);
        // A user can ask for a known failure to be minimized.
        return ledger_.Accounts(backend.name(), signature, traits) &&
               (signature != failure.signature ||
                !ledger_.Accounts(backend.name(), signature, own));
      });
  for (Failure& other : others) Defer(target, std::move(other), {});
  const std::string id = Keep(finding);
  const auto is_the_witness = [&](const Finding& kept) {
    return kept.id == id && kept.minimal == finding.minimal && kept.opinions.empty();
  };
  // A framework's other variants would keep the user waiting long past the goal.
  const bool reached = goal_ && goal_(*this);
  if (CountFindings(is_the_witness) > 0 && !(reached && backend.description.IsSlow())) {
    try {
      std::vector<Opinion> opinions = GatherOpinions(finding, backend, targets_, oracle_, limits_);
      const std::lock_guard lock(mutex_);
      if (Finding* kept = ledger_.Find(id); is_the_witness(*kept))
        kept->opinions = std::move(opinions);
    } catch (const Interrupted&) {
      // The finding stands without them.
      Stop();
    }
  }
  if (reached) Stop();
  return {id, !is_explained || finding.facets.empty() || finding.facets[0].trigger.Matches(own)};
}

bool Campaign::TriageNext() {
  std::unique_lock lock(mutex_);
  const std::optional<Backlog::Item> item = backlog_.Start();
  if (!item) return false;
  lock.unlock();
  // If this throws, the run is ending, and the failure stays in the backlog to be saved.
  if (!Attribute(item->target, item->failure)) WorkUp(item->target, item->failure);
  lock.lock();
  backlog_.Finish(*item);
  Changed();
  return true;
}

std::vector<Region> Campaign::Regions(size_t target) const {
  const std::string& backend = targets_[target].name();
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  const auto add = [&](const std::string& id, const std::vector<Facet>& facets) {
    const auto seen = std::ranges::find(ledger_.findings(), id, &Finding::id);
    for (const Facet& facet : facets) {
      regions.push_back({id, facet.trigger, Costliest(facet.kinds)});
      if (seen != ledger_.findings().end()) regions.back().variants = seen->variants;
    }
  };
  for (const KnownIssue& issue : ledger_.excuses()) {
    if (issue.backend == backend) add(issue.id, issue.facets);
  }
  for (const Finding& finding : ledger_.findings()) {
    if (finding.backend == backend && !finding.known && !finding.fixed)
      add(finding.id, finding.facets);
  }
  return regions;
}

int64_t Campaign::CountFindings(const std::function<bool(const Finding&)>& holds) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(ledger_.findings(), holds);
}

Headline Campaign::headline() const {
  const std::lock_guard lock(mutex_);
  Headline headline{.seconds = seconds(), .waiting = backlog_.size()};
  for (const BackendResults& backend : results_.backends) {
    headline.cases += backend.counts.Total();
    headline.failures += backend.counts.Failures();
  }
  headline.findings = std::ranges::count_if(ledger_.findings(), &Finding::IsNew);
  return headline;
}

Results Campaign::Snapshot() const {
  const std::lock_guard lock(mutex_);
  Results results = results_;
  results.sittings.back().seconds = seconds();
  results.findings = ledger_.findings();
  std::ranges::move(backlog_.AsFindings(targets_), std::back_inserter(results.findings));
  for (Row& row : results.rows) row.finding = ledger_.CurrentId(row.finding);
  return results;
}

}  // namespace convfuzz

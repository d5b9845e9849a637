#include "harness/campaign/campaign.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "harness/triage/evidence.h"
#include "harness/triage/triage.h"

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
    const auto same = std::ranges::find(earlier, target.name(), &BackendResults::name);
    tallies_.emplace_back(target.description, same == earlier.end() ? nullptr : &*same);
  }
}

void Campaign::Excuse(const KnownIssue& issue, KnownCheck check) {
  const std::lock_guard lock(mutex_);
  if (check.Excuses()) ledger_.Excuse(issue);
  results_.known_issues.push_back(std::move(check));
  std::ranges::sort(results_.known_issues, {}, &KnownCheck::id);
  Changed();
}

void Campaign::Restore(Finding finding) {
  const std::lock_guard lock(mutex_);
  ledger_.Restore(std::move(finding));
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
  for (Tally& tally : tallies_) {
    BackendResults& backend = tally.results();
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

std::shared_ptr<const Causes> Campaign::CausesOn(size_t target) const {
  std::shared_ptr<const Causes>& causes = causes_[target];
  if (!causes) causes = std::make_shared<const Causes>(ledger_.CausesOn(targets_[target].name()));
  return causes;
}

void Campaign::Changed() {
  ++generation_;
  unsaved_ = true;
  causes_.clear();
  // A finding that is new excuses nothing, so what waits can join it without a cure.
  backlog_.Sweep([this](const Backlog::Item& item) {
    const TraitSet traits = TraitsOf(item.failure.spelled);
    for (const Cause& cause : *CausesOn(item.target)) {
      if (cause.known || !cause.facet.Covers(item.failure, traits)) continue;
      ledger_.Count(targets_[item.target].description, item.failure, {&cause, true});
      return true;
    }
    return false;
  });
  wake_.notify_one();
}

void Campaign::WithTally(size_t target, const std::function<void(Tally&)>& change) {
  const std::lock_guard lock(mutex_);
  change(tallies_[target]);
}

void Campaign::Count(size_t target, const Variant& variant, const Case& c, const TraitSet& traits,
                     const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  tallies_[target].Count(variant, c, traits, outcome);
}

void Campaign::CountRestarts(size_t target, double seconds) {
  const std::lock_guard lock(mutex_);
  tallies_[target].results().restart_seconds += seconds;
}

void Campaign::AddRows(std::vector<Row> rows) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(rows, std::back_inserter(results_.rows));
}

Placement Campaign::Place(size_t target, const Failure& failure, Runner& runner) {
  const Description& backend = targets_[target].description;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Causes> causes = CausesOn(target);
  lock.unlock();
  Attribution found = Attribute(failure, *causes, oracle_, runner, CuresFor(backend));
  if (found.cause == nullptr) return {.unexplained = std::move(found.unexplained)};
  lock.lock();
  Placement placement{ledger_.Count(backend, failure, found).id, found.cause->known,
                      found.verified};
  if (found.widens) Changed();
  return placement;
}

std::string Campaign::PlaceOrDefer(size_t target, const Failure& failure, Runner& runner) {
  Placement placement = Place(target, failure, runner);
  if (placement.unexplained) Defer(target, *std::move(placement.unexplained));
  return placement.id;
}

void Campaign::Defer(size_t target, Failure failure) {
  const std::lock_guard lock(mutex_);
  if (failure.seconds == 0) failure.seconds = earlier_seconds_ + seconds();
  if (!backlog_.Push({target, std::move(failure)})) return;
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
std::string Campaign::WorkUp(size_t target, const Failure& failure, const std::string& known) {
  const int attempts = targets_[target].description.IsSlow() ? 1 : kSlideAttempts;
  for (int attempt = 1;; ++attempt) {
    const auto [id, is_final] = TriageOnce(target, failure, known);
    if (is_final || attempt == attempts || stopped_) return id;
  }
}

std::pair<std::string, bool> Campaign::TriageOnce(size_t target, const Failure& failure,
                                                  const std::string& known) {
  const Target& backend = targets_[target];
  const auto causes_now = [&] {
    const std::lock_guard lock(mutex_);
    return *CausesOn(target);
  };
  Causes causes = causes_now();
  std::erase_if(causes, [&](const Cause& cause) {
    return !known.empty() && (cause.id == known || cause.facet.trigger.Holds(failure.spelled));
  });
  auto [finding, others, is_explained] = Triage(failure, backend, oracle_, limits_, causes);
  if (!known.empty()) {
    finding.id = known;
    finding.known = true;
    // The user asked about this one failure, which `repro` calls known too.
    others.clear();
  }
  for (Failure& other : others) Defer(target, std::move(other));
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
  return {id, finding.known || !is_explained || finding.facets.empty() ||
                  SeemsExplained(failure, causes_now())};
}

bool Campaign::TriageNext() {
  std::unique_lock lock(mutex_);
  const std::optional<Backlog::Item> item = backlog_.Start();
  if (!item) return false;
  lock.unlock();
  // If this throws, the run is ending, and the failure stays in the backlog to be saved.
  WorkerRunner runner(targets_[item->target], limits_);
  if (auto unexplained = Place(item->target, item->failure, runner).unexplained) {
    unexplained->seconds = item->failure.seconds;
    unexplained->hops = item->failure.hops;
    WorkUp(item->target, *unexplained);
  }
  lock.lock();
  backlog_.Finish(*item);
  Changed();
  return true;
}

std::vector<Region> Campaign::Regions(size_t target) const {
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  for (const auto& [id, facet, known] : *CausesOn(target)) {
    const auto seen = std::ranges::find(ledger_.findings(), id, &Finding::id);
    regions.push_back({id, facet.trigger.traits, Costliest(facet.kinds), facet.MayDamage()});
    if (seen != ledger_.findings().end()) regions.back().variants = seen->variants;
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
  for (const Tally& tally : tallies_) {
    const BackendResults& backend = tally.results();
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
  for (const Tally& tally : tallies_) results.backends.push_back(tally.results());
  results.findings = ledger_.findings();
  std::ranges::move(backlog_.AsFindings(targets_), std::back_inserter(results.findings));
  // A finding stays open on a night that does not run its backend.
  for (const Finding& finding : results.findings) {
    if (std::ranges::count(results.backends, finding.backend, &BackendResults::name) == 0)
      results.backends.push_back({finding.backend, finding.version});
  }
  for (Row& row : results.rows) row.finding = ledger_.CurrentId(row.finding);
  return results;
}

}  // namespace convfuzz

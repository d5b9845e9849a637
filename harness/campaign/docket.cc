#include "harness/campaign/docket.h"

#include "harness/triage/evidence.h"
#include "harness/triage/triage.h"

namespace convfuzz {
namespace {

constexpr int kSlideAttempts = 3;

Verdict Costliest(const std::set<Verdict>& kinds) {
  for (const Verdict kind : {Verdict::kHang, Verdict::kCrash, Verdict::kMemory}) {
    if (kinds.contains(kind)) return kind;
  }
  return *kinds.begin();
}

}  // namespace

void Docket::Excuse(const KnownIssue& issue, KnownCheck check) {
  const std::lock_guard lock(mutex_);
  if (check.Excuses()) ledger_.Excuse(issue);
  checks_.push_back(std::move(check));
  std::ranges::sort(checks_, {}, &KnownCheck::id);
  Changed();
}

void Docket::Restore(Finding finding) {
  const std::lock_guard lock(mutex_);
  ledger_.Restore(std::move(finding));
  Changed();
}

std::shared_ptr<const Causes> Docket::CausesOn(size_t target) const {
  std::shared_ptr<const Causes>& causes = causes_[target];
  if (!causes) causes = std::make_shared<const Causes>(ledger_.CausesOn(targets_[target].name()));
  return causes;
}

void Docket::Changed() {
  ++generation_;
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
  run_.changed();
}

Placement Docket::Place(size_t target, const Failure& failure, Runner& runner) {
  const Description& backend = targets_[target].description;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Causes> causes = CausesOn(target);
  lock.unlock();
  Attribution found =
      Attribute(failure, *causes, checker_, runner, CuresFor(targets_[target].budget()));
  if (found.cause == nullptr) return {.unexplained = std::move(found.unexplained)};
  lock.lock();
  Placement placement{ledger_.Count(backend, failure, found).id, found.cause->known,
                      found.verified};
  if (found.widens) Changed();
  return placement;
}

std::string Docket::PlaceOrDefer(size_t target, const Failure& failure, Runner& runner) {
  Placement placement = Place(target, failure, runner);
  if (placement.unexplained) Defer(target, *std::move(placement.unexplained));
  return placement.id;
}

void Docket::Defer(size_t target, Failure failure) {
  const std::lock_guard lock(mutex_);
  if (failure.seconds == 0) failure.seconds = run_.seconds();
  if (backlog_.Push({target, std::move(failure)})) run_.changed();
}

std::string Docket::Keep(Finding finding) {
  const std::lock_guard lock(mutex_);
  std::string id = ledger_.Add(std::move(finding)).id;
  Changed();
  return id;
}

// A failure outside the trigger that it led to may have slid into another bug. That bug is then
// accounted for, so the next attempt cannot go there.
std::string Docket::WorkUp(size_t target, const Failure& failure, const std::string& known) {
  const int attempts = targets_[target].budget().IsTight() ? 1 : kSlideAttempts;
  for (int attempt = 1;; ++attempt) {
    const auto [id, is_final] = TriageOnce(target, failure, known);
    if (is_final || attempt == attempts || limits_.should_stop()) return id;
  }
}

std::pair<std::string, bool> Docket::TriageOnce(size_t target, const Failure& failure,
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
  auto [finding, others, is_explained] =
      Triage(failure, backend, checker_, limits_, causes, surveys_);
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
  if (CountFindings(is_the_witness) > 0 && !(reached && backend.budget().IsTight())) {
    try {
      std::vector<Opinion> opinions = GatherOpinions(finding, backend, targets_, checker_, limits_);
      const std::lock_guard lock(mutex_);
      if (Finding* kept = ledger_.Find(id); is_the_witness(*kept))
        kept->opinions = std::move(opinions);
    } catch (const Interrupted&) {
      // The finding stands without them.
      run_.stop();
    }
  }
  if (reached) run_.stop();
  return {id, finding.known || !is_explained || finding.facets.empty() ||
                  SeemsExplained(failure, causes_now())};
}

bool Docket::TriageNext() {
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

bool Docket::SketchNext() {
  std::unique_lock lock(mutex_);
  const std::optional<Backlog::Item> item = backlog_.StartSketch();
  if (!item) return false;
  lock.unlock();
  Finding sketch = Sketch(item->failure, targets_[item->target], checker_, limits_);
  lock.lock();
  backlog_.KeepSketch(*item, std::move(sketch));
  run_.changed();
  return true;
}

std::vector<Region> Docket::Regions(size_t target) const {
  const std::lock_guard lock(mutex_);
  std::vector<Region> regions;
  for (const auto& [id, facet, known] : *CausesOn(target)) {
    const auto seen = std::ranges::find(ledger_.findings(), id, &Finding::id);
    regions.push_back({id, facet.trigger.traits, Costliest(facet.kinds), facet.MayDamage()});
    if (seen != ledger_.findings().end()) regions.back().variants = seen->variants;
  }
  return regions;
}

int64_t Docket::CountFindings(const std::function<bool(const Finding&)>& holds) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(ledger_.findings(), holds);
}

size_t Docket::CountWaiting() const {
  const std::lock_guard lock(mutex_);
  return backlog_.size();
}

void Docket::AddTo(Results& results) const {
  const std::lock_guard lock(mutex_);
  results.known_issues = checks_;
  results.findings = ledger_.findings();
  std::ranges::move(backlog_.AsFindings(targets_), std::back_inserter(results.findings));
  // A finding stays open on a night that does not run its backend.
  for (const Finding& finding : results.findings) {
    if (std::ranges::count(results.backends, finding.backend, &BackendResults::name) == 0)
      results.backends.push_back({finding.backend, finding.version});
  }
  for (Row& row : results.rows) row.finding = ledger_.CurrentId(row.finding);
}

}  // namespace convfuzz

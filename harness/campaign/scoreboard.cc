#include "harness/campaign/scoreboard.h"

#include <algorithm>
#include <utility>

namespace convfuzz {

Scoreboard::Scoreboard(std::span<const Target> targets, Results& earlier)
    : rows_(std::exchange(earlier.rows, {})) {
  const std::vector<BackendResults> backends = std::exchange(earlier.backends, {});
  for (const Target& target : targets) {
    const auto same = std::ranges::find(backends, target.name(), &BackendResults::name);
    tallies_.emplace_back(target.description, same == backends.end() ? nullptr : &*same);
  }
}

void Scoreboard::WithTally(size_t target, const std::function<void(Tally&)>& change) {
  const std::lock_guard lock(mutex_);
  change(tallies_[target]);
}

void Scoreboard::Count(size_t target, const Variant& variant, const Case& c, const TraitSet& traits,
                       const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  tallies_[target].Count(variant, c, traits, outcome);
}

void Scoreboard::CountRestarts(size_t target, double seconds) {
  const std::lock_guard lock(mutex_);
  tallies_[target].results().restart_seconds += seconds;
}

void Scoreboard::AddRows(std::vector<Row> rows) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(rows, std::back_inserter(rows_));
}

void Scoreboard::AddWhole(WholeRun run) {
  const std::lock_guard lock(mutex_);
  whole_.push_back(std::move(run));
}

void Scoreboard::SetStep(std::string step) {
  const std::lock_guard lock(mutex_);
  step_ = std::move(step);
}

std::string Scoreboard::step() const {
  const std::lock_guard lock(mutex_);
  return step_;
}

// Points lie ever further apart, so that a long run has few.
void Scoreboard::MarkProgress(size_t target, double seconds, int64_t findings) {
  const std::lock_guard lock(mutex_);
  BackendResults& backend = tallies_[target].results();
  std::vector<ProgressPoint>& points = backend.progress;
  if (points.size() > 1 && points.back().seconds < 1.1 * points[points.size() - 2].seconds + 0.5)
    points.pop_back();
  points.push_back(
      {seconds, backend.counts.Total(), std::ssize(backend.implementations), findings});
}

std::pair<int64_t, int64_t> Scoreboard::Totals() const {
  const std::lock_guard lock(mutex_);
  std::pair<int64_t, int64_t> totals;
  for (const Tally& tally : tallies_) {
    totals.first += tally.results().counts.Total();
    totals.second += tally.results().counts.Failures();
  }
  return totals;
}

void Scoreboard::AddTo(Results& results) const {
  const std::lock_guard lock(mutex_);
  for (const Tally& tally : tallies_) results.backends.push_back(tally.results());
  results.rows = rows_;
  if (results.model) results.model->whole = whole_;
}

}  // namespace convfuzz

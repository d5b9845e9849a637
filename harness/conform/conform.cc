#include "harness/conform/conform.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxChunk = 64;

class Examination {
 public:
  Examination(Campaign& campaign, std::span<const NamedCase> cases, int jobs)
      : campaign_(campaign),
        cases_(cases),
        chunk_(std::clamp<size_t>(cases.size() / 4 / jobs, 1, kMaxChunk)) {
    for (const NamedCase& c : cases) traits_.push_back(TraitsOf(c.spelled));
    for (size_t target = 0; target < campaign.targets().size(); ++target) {
      first_slots_.push_back(slots_.size());
      slots_.resize(slots_.size() + VariantsOf(target).size() * cases.size(), {target});
    }
  }

  // A job takes a few cases to every backend and variant, so that the reference runs them once.
  void RunCases() {
    const Checker checker = Checker::Remembering();
    std::deque<WorkerRunner> runners;
    for (const Target& target : campaign_.targets())
      runners.emplace_back(target, campaign_.limits());
    for (size_t first = 0; (first = next_case_.fetch_add(chunk_)) < cases_.size();) {
      for (size_t target = 0; target < runners.size(); ++target) {
        for (size_t variant = 0; variant < VariantsOf(target).size(); ++variant) {
          if (campaign_.limits().should_stop()) return;
          Run({target, variant, first}, checker, runners[target]);
        }
      }
    }
  }

  // The plainest failures go first, since they explain the most for the least work.
  void OrderFailures() {
    for (Slot& slot : slots_) {
      if (slot.failure) failed_.push_back(&slot);
    }
    std::ranges::stable_sort(failed_, {},
                             [](const Slot* slot) { return Complexity(slot->failure->spelled); });
  }

  void PlaceFailures(bool triage) {
    std::deque<WorkerRunner> runners;
    for (const Target& target : campaign_.targets())
      runners.emplace_back(target, campaign_.limits());
    for (size_t next = next_failure_++; next < failed_.size(); next = next_failure_++) {
      if (campaign_.limits().should_stop()) return;
      Slot& slot = *failed_[next];
      const Placement placement =
          campaign_.docket().Place(slot.target, *slot.failure, runners[slot.target]);
      if (!placement.unexplained) slot.row->finding = placement.id;
      if (placement.unexplained && triage) slot.row->finding = WorkUp(slot, *placement.unexplained);
    }
    while (triage && campaign_.docket().TriageNext()) {
    }
  }

  void CheckPins(const Pins& pins) {
    for (size_t first = 0; first < slots_.size();
         first += VariantsOf(slots_[first].target).size()) {
      const size_t target = slots_[first].target;
      const std::span<Slot> variants = std::span(slots_).subspan(first, VariantsOf(target).size());
      const auto is_declined = [](const Slot& slot) {
        return slot.row && IsUnchecked(slot.row->verdict);
      };
      if (!std::ranges::all_of(variants, is_declined)) continue;
      Row& row = *variants[0].row;
      if (!pins.contains({row.backend, row.name})) continue;
      const Failure failure{std::ranges::find(cases_, row.name, &NamedCase::name)->spelled,
                            VariantsOf(target)[0],
                            {Verdict::kRefused, "pinned"},
                            row.implementation,
                            "prepare",
                            "it is pinned as supported, but no variant runs it: " + row.reason};
      row.finding = KeepUntriaged(target, failure);
    }
  }

  void HandOverRows() {
    std::vector<Row> rows;
    for (Slot& slot : slots_) {
      if (!slot.row) continue;
      if (slot.failure && slot.row->finding.empty())
        slot.row->finding = KeepUntriaged(slot.target, *slot.failure);
      rows.push_back(*std::move(slot.row));
    }
    campaign_.scoreboard().AddRows(std::move(rows));
  }

 private:
  struct Chunk {
    size_t target;
    size_t variant;
    size_t first_case;
  };
  struct Slot {
    size_t target;
    std::optional<Row> row;
    std::shared_ptr<const Failure> failure;
  };

  const std::vector<Variant>& VariantsOf(size_t target) const {
    return campaign_.targets()[target].description.variants;
  }

  // Failures that pass alone have no trigger to tell them apart, so one of a signature stands for
  // all.
  std::string WorkUp(const Slot& slot, const Failure& failure) {
    if (!slot.row->passes_alone) return campaign_.docket().WorkUp(slot.target, failure);
    const std::lock_guard lock(loose_mutex_);
    std::string& id = loose_[{slot.target, failure.signature}];
    if (id.empty()) id = campaign_.docket().WorkUp(slot.target, failure);
    return id;
  }

  std::string KeepUntriaged(size_t target, const Failure& failure) {
    return campaign_.docket().Keep(
        Finding::Untriaged(failure, campaign_.targets()[target].description));
  }

  void Run(const Chunk& chunk, const Checker& checker, Runner& runner) {
    const Description& backend = campaign_.targets()[chunk.target].description;
    const Variant& variant = backend.variants[chunk.variant];
    std::vector<Case> batch;
    for (const NamedCase& c : cases_.subspan(chunk.first_case) | std::views::take(chunk_))
      batch.push_back(c.spelled);
    std::vector<Outcome> outcomes = checker.Check(batch, variant, runner, false);
    for (size_t i = 0; i < batch.size(); ++i) {
      Outcome& outcome = outcomes[i];
      // A failure's verdict comes from a new worker, so that it does not depend on what ran before
      // it. One that does depend on that is a failure all the same.
      bool needs_history = false;
      if (outcome.failing && outcome.history.count > 0 &&
          campaign_.targets()[chunk.target].budget().AffordsRestarts()) {
        runner.Restart();
        Outcome alone = checker.CheckOne(batch[i], variant, runner);
        needs_history = !alone.failing;
        if (alone.failing) outcome = std::move(alone);
        runner.Restart();  // Even a run that passes may have damaged the process.
      }
      if (!needs_history) outcome.history = {};
      const size_t index = chunk.first_case + i;
      campaign_.scoreboard().Count(chunk.target, variant, batch[i], traits_[index], outcome);
      Slot& slot =
          slots_[first_slots_[chunk.target] + index * backend.variants.size() + chunk.variant];
      slot.row = {cases_[index].name, backend.name,      variant.options,
                  outcome.verdict,    outcome.path.name, outcome.reason};
      slot.row->passes_alone = needs_history;
      if (outcome.failing) slot.failure = std::make_shared<Failure>(Failure::Of(outcome, variant));
    }
  }

  Campaign& campaign_;
  std::span<const NamedCase> cases_;
  size_t chunk_;
  std::vector<TraitSet> traits_;
  std::vector<size_t> first_slots_;  // Of each target.
  std::vector<Slot> slots_;
  std::vector<Slot*> failed_;
  std::mutex loose_mutex_;
  std::map<std::pair<size_t, Signature>, std::string> loose_;
  std::atomic<size_t> next_case_ = 0;
  std::atomic<size_t> next_failure_ = 0;
};

}  // namespace

void Conform(Campaign& campaign, std::span<const NamedCase> cases, const Pins& pins, int jobs,
             bool triage) {
  Examination examination(campaign, cases, jobs);
  try {
    campaign.RunJobs(jobs, [&](int) { examination.RunCases(); });
    examination.CheckPins(pins);
    examination.OrderFailures();
    campaign.RunJobs(jobs, [&](int) { examination.PlaceFailures(triage); });
  } catch (...) {
    examination.HandOverRows();
    throw;
  }
  examination.HandOverRows();
}

}  // namespace convfuzz

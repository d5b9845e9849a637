#include "harness/conform/conform.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "harness/triage/minimize.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr double kTimeoutThatExcusesBatches = 60;
constexpr size_t kMaxChunk = 64;

class Examination {
 public:
  Examination(Campaign& campaign, std::span<const NamedCase> cases, std::span<const Claims> claims,
              int jobs)
      : campaign_(campaign), cases_(cases), claims_(claims) {
    for (size_t target = 0; target < campaign.targets().size(); ++target) {
      first_slots_.push_back(slots_.size());
      slots_.resize(slots_.size() + VariantsOf(target).size() * cases.size(), {target});
      campaign.scoreboard().WithTally(
          target, [&](Tally& tally) { tally.results().profiles = claims[target]; });
    }
    for (size_t index = 0; index < cases.size(); ++index) {
      traits_.push_back(TraitsOf(cases[index].spelled));
      if (MarkClaims(index)) claimed_.push_back(index);
    }
    chunk_ = std::clamp<size_t>(claimed_.size() / 4 / jobs, 1, kMaxChunk);
  }

  // A job takes a few cases to every backend and variant, so that the reference runs them once.
  void RunCases() {
    const Checker checker = Checker::Remembering();
    std::vector<Target> targets(campaign_.targets().begin(), campaign_.targets().end());
    std::deque<WorkerRunner> runners;
    for (Target& target : targets) {
      // A library may choose its passes by all that a model holds, so a shared one can hide a bug.
      if (target.description.timeout_seconds < kTimeoutThatExcusesBatches)
        target.description.batch = 1;
      runners.emplace_back(target, campaign_.limits());
    }
    for (size_t first = 0; (first = next_case_.fetch_add(chunk_)) < claimed_.size();) {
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

  // A pinned case that no variant runs fails on the first, which gets a row for that if it has
  // none.
  void CheckPins(const Pins& pins) {
    for (size_t target = 0; target < first_slots_.size(); ++target) {
      const std::string& backend = campaign_.targets()[target].description.name;
      for (size_t index = 0; index < cases_.size(); ++index) {
        const NamedCase& c = cases_[index];
        const std::span<Slot> slots = SlotsOf(target, index);
        if (!pins.contains({backend, c.name}) || !std::ranges::all_of(slots, &Slot::IsLeftAlone))
          continue;
        const Variant& variant = VariantsOf(target)[0];
        Slot& slot = slots[0];
        slot.is_left_out = false;
        if (!slot.row) {
          slot.row = {c.name,
                      backend,
                      variant.options,
                      Verdict::kUnsupported,
                      "",
                      "it does not claim the profile " + c.profile};
        }
        const Failure failure{
            c.spelled,
            variant,
            {Verdict::kRefused, "pinned"},
            slot.row->implementation,
            "prepare",
            "it is pinned as supported, but no variant runs it: " + slot.row->reason};
        slot.row->finding = KeepUntriaged(target, failure);
      }
    }
  }

  void HandOverRows() {
    std::vector<Row> rows;
    for (Slot& slot : slots_) {
      if (!slot.row || slot.is_left_out) continue;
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
    size_t first_claimed;
  };
  struct Slot {
    size_t target;
    bool is_claimed = false;
    bool is_left_out = false;
    std::optional<Row> row;
    std::shared_ptr<const Failure> failure;

    bool IsLeftAlone() const { return !is_claimed || (row && IsUnchecked(row->verdict)); }
  };

  const std::vector<Variant>& VariantsOf(size_t target) const {
    return campaign_.targets()[target].description.variants;
  }

  // One for each variant.
  std::span<Slot> SlotsOf(size_t target, size_t index) {
    const size_t count = VariantsOf(target).size();
    return std::span(slots_).subspan(first_slots_[target] + index * count, count);
  }

  // Returns whether any variant claims the case.
  bool MarkClaims(size_t index) {
    bool any = false;
    for (size_t target = 0; target < claims_.size(); ++target) {
      const auto profile =
          std::ranges::find(claims_[target], cases_[index].profile, &ProfileTally::name);
      for (size_t variant = 0; variant < VariantsOf(target).size(); ++variant) {
        any |= SlotsOf(target, index)[variant].is_claimed =
            profile == claims_[target].end() ||
            std::ranges::count(profile->variants, VariantsOf(target)[variant].options) > 0;
      }
    }
    return any;
  }

  void Count(const Chunk& chunk, size_t index, const Outcome& outcome, bool is_left_out) {
    const Variant& variant = VariantsOf(chunk.target)[chunk.variant];
    const NamedCase& c = cases_[index];
    campaign_.scoreboard().WithTally(chunk.target, [&](Tally& tally) {
      if (!is_left_out) tally.Count(variant, c.spelled, traits_[index], outcome);
      Claims& profiles = tally.results().profiles;
      const auto profile = std::ranges::find(profiles, c.profile, &ProfileTally::name);
      if (profile == profiles.end()) return;
      ++(is_left_out ? profile->left_out : profile->rows);
      if (is_left_out) return;
      if (DoesItsJob(variant, outcome.verdict) || IsFailure(outcome.verdict)) ++profile->executed;
    });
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
    std::vector<size_t> indices;
    std::vector<Case> batch;
    for (const size_t index :
         std::span(claimed_).subspan(chunk.first_claimed) | std::views::take(chunk_)) {
      if (!SlotsOf(chunk.target, index)[chunk.variant].is_claimed) continue;
      indices.push_back(index);
      batch.push_back(cases_[index].spelled);
    }
    if (batch.empty()) return;
    const std::vector<TraitPattern> avoid = AvoidedBy(variant);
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
      const size_t index = indices[i];
      Slot& slot = SlotsOf(chunk.target, index)[chunk.variant];
      slot.is_left_out = !cases_[index].profile.empty() && IsUnchecked(outcome.verdict) &&
                         CountHolding(avoid, traits_[index]) > 0;
      Count(chunk, index, outcome, slot.is_left_out);
      slot.row = {cases_[index].name, backend.name,      variant.options,
                  outcome.verdict,    outcome.path.name, outcome.reason};
      slot.row->passes_alone = needs_history;
      if (outcome.failing) slot.failure = std::make_shared<Failure>(Failure::Of(outcome, variant));
    }
  }

  Campaign& campaign_;
  std::span<const NamedCase> cases_;
  std::span<const Claims> claims_;
  std::vector<size_t> claimed_;  // The cases that any variant gets.
  size_t chunk_ = 1;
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

void Conform(Campaign& campaign, std::span<const NamedCase> cases, std::span<const Claims> claims,
             const Pins& pins, int jobs, bool triage) {
  Examination examination(campaign, cases, claims, jobs);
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

#include "harness/campaign/fuzz.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <ranges>

#include "harness/system/error.h"

namespace convfuzz {
namespace {

// Failures that never resolve into a trigger must not take a whole run.
// Where cases are dear, what is left must still buy enough.
constexpr double kTriageShare = 0.75;
constexpr double kTriageShareOfDear = 0.5;
// What a finding is taken to cost until one has been triaged.
constexpr double kRunsPerTriage = 100;

// Decides what a job does next.
class Scheduler {
 public:
  Scheduler(Campaign& campaign, const FuzzPlan& plan)
      : campaign_(campaign),
        plan_(plan),
        shares_(campaign.targets().size(), {.cases_left = plan.cases.value_or(INT64_MAX)}) {}

  void RunJob(int job) {
    const Checker checker = Checker::Remembering();
    std::deque<Explorer> explorers;
    for (size_t i = 0; i < shares_.size(); ++i) {
      const uint64_t stream =
          HashText(fmt::format("{}/{}/{}", campaign_.targets()[i].name(), plan_.stream, job));
      explorers.emplace_back(campaign_, i, checker, plan_.aim, Random(plan_.seed, stream),
                             [this, i](size_t wanted) { return Grant(i, wanted); });
      if (plan_.corpus != nullptr) explorers.back().Resume(*plan_.corpus, job, plan_.jobs);
    }
    while (!campaign_.limits().should_stop()) {
      // One variant's bugs must not keep the others from running at all.
      const bool has_surveyed =
          !plan_.seconds || std::ranges::all_of(explorers, &Explorer::HasTriedEveryVariant);
      if (has_surveyed && (SketchNext() || (IsTriageDue() && Triage()))) continue;
      if (const std::optional<size_t> target = TakeTurn()) {
        const Stopwatch turn;
        if (!explorers[*target].Step(plan_.seconds.has_value())) {
          throw InputError("no generated case has the traits that --only and --skip ask for");
        }
        for (Explorer& other : explorers) other.Borrow(explorers[*target]);
        // Without a time limit, the order of turns must not depend on the clock.
        const double nominal = campaign_.targets()[*target].description.batch > 1 ? 10 : 0.01;
        EndTurn(*target, plan_.seconds ? turn.Seconds() : nominal);
      } else if (!SketchNext() && !Triage()) {
        return;
      }
    }
  }

 private:
  struct Share {
    int64_t cases_left = 0;
    double seconds = 0;
    double last_turn = 0;
    int jobs = 0;

    // Counts the turns under way, or every job would start on the same slow backend.
    double Load() const { return seconds + jobs * std::max(last_turn, 1e-3); }
  };

  size_t Grant(size_t target, size_t wanted) {
    const std::lock_guard lock(mutex_);
    const int64_t granted = std::min<int64_t>(wanted, shares_[target].cases_left);
    shares_[target].cases_left -= granted;
    return granted;
  }

  // The backend that has had the least time, so that a slow one never starves a fast one.
  std::optional<size_t> TakeTurn() {
    const size_t waiting = campaign_.headline().waiting;
    const std::lock_guard lock(mutex_);
    if (plan_.seconds && SecondsLeft() < Reserve(waiting)) return std::nullopt;
    Share* least = nullptr;
    for (Share& share : shares_) {
      if (share.cases_left > 0 && (least == nullptr || share.Load() < least->Load()))
        least = &share;
    }
    if (least == nullptr) return std::nullopt;
    ++least->jobs;
    return least - shares_.data();
  }

  void EndTurn(size_t target, double seconds) {
    const std::lock_guard lock(mutex_);
    Share& share = shares_[target];
    --share.jobs;
    share.seconds += seconds;
    share.last_turn = seconds;
  }

  double SecondsLeft() const { return *plan_.seconds - campaign_.seconds(); }

  Budget CheapestBudget() const {
    return std::ranges::min(campaign_.targets() | std::views::transform(&Target::budget), {},
                            &Budget::case_seconds);
  }

  double SecondsPerTriage() const {
    return triages_ > 0 ? triage_seconds_ / triages_
                        : kRunsPerTriage * CheapestBudget().case_seconds;
  }

  // Of triage's share of so many seconds, what each job has not spent or begun to spend.
  double Unspent(double seconds) const {
    const double share = CheapestBudget().Affords(1000, 1) ? kTriageShare : kTriageShareOfDear;
    return share * seconds -
           (triage_seconds_ + sketch_seconds_ + triaging_ * SecondsPerTriage()) / plan_.jobs;
  }

  // A triage that is cut off leaves nothing, so its time is better spent on cases. Once some have
  // been timed, many turn out to be a finding seen again, and take far less than the mean.
  bool HasTimeToTriage() const {
    return SecondsPerTriage() < (triages_ > 0 ? 4 : 1) * SecondsLeft();
  }

  // The end of the run, which is kept to triage what was found last.
  double Reserve(size_t waiting) const {
    const double least = 0.02 * *plan_.seconds;
    if (!plan_.triage || !HasTimeToTriage() || (waiting == 0 && triages_ == 0)) return least;
    const double each = SecondsPerTriage();
    const double most =
        std::min(std::max(0.25 * *plan_.seconds, 1.2 * each), Unspent(*plan_.seconds));
    return std::max(least, std::min(2 * (waiting + 1) * each, most));
  }

  // The search earns each triage beforehand. So on a slow backend, that starts with the gravest of
  // several failures, and with the simplest of its cases.
  bool IsTriageDue() {
    const std::lock_guard lock(mutex_);
    return !plan_.seconds ||
           (HasTimeToTriage() && SecondsPerTriage() <= plan_.jobs * Unspent(campaign_.seconds()));
  }

  // Only a time limit can leave a failure untriaged.
  bool SketchNext() {
    if (!plan_.triage || !plan_.seconds) return false;
    const Stopwatch sketch;
    if (!campaign_.docket().SketchNext()) return false;
    const std::lock_guard lock(mutex_);
    sketch_seconds_ += sketch.Seconds();
    return true;
  }

  bool Triage() {
    if (!plan_.triage) return false;
    const Stopwatch triage;
    ++triaging_;
    const bool has_triaged = campaign_.docket().TriageNext();
    --triaging_;
    if (!has_triaged) return false;
    const std::lock_guard lock(mutex_);
    triage_seconds_ += triage.Seconds();
    ++triages_;
    return true;
  }

  Campaign& campaign_;
  const FuzzPlan& plan_;
  std::mutex mutex_;
  std::vector<Share> shares_;
  double triage_seconds_ = 0;
  double sketch_seconds_ = 0;
  int triages_ = 0;
  std::atomic<int> triaging_ = 0;  // Jobs.
};

}  // namespace

void Fuzz(Campaign& campaign, const FuzzPlan& plan) {
  // An aim can leave a variant nothing that it runs.
  const bool is_aimed =
      !plan.aim.skip.empty() || (plan.aim.only.present | plan.aim.only.absent).any();
  for (size_t target = 0; target < campaign.targets().size() && !is_aimed; ++target)
    campaign.scoreboard().WithTally(target, &Tally::ExpectEveryVariant);
  Scheduler scheduler(campaign, plan);
  campaign.RunJobs(plan.jobs, [&](int job) { scheduler.RunJob(job); });
}

}  // namespace convfuzz

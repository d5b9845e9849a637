#include "harness/campaign/explorer.h"

#include <algorithm>
#include <utility>

#include "harness/generate/large.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr int kFastBatch = 32;
constexpr int kSlowBatch = 4;
constexpr int kPatrolsPerBatch = 3;
constexpr size_t kMaxKin = 64;
constexpr double kIgnoreHints = 0.02;
constexpr double kAskForAlternatives = 0.25;
// Each has drawn hundreds of cases in vain.
constexpr size_t kMaxEmptySteps = 200;
constexpr double kSetback = 50;  // Seconds or batches.
constexpr double kLayerShare = 0.2;
constexpr double kRareShare = 0.3;
constexpr int kRareBatch = 8;
constexpr double kBatchesPerLayer = 8;  // What one costs, where no clock may decide.

const TraitSet kLayer = TraitsNamed(std::vector<std::string>{"size=layer"});
const TraitSet kHuge = TraitsNamed(std::vector<std::string>{"size=streamed", "size=huge"});

// A case that fails for one trait has not tested its others. But that one must not come back for
// ever.
constexpr double kUseLostByFailing = 0.6;

bool AsksForInvalid(const TraitPattern& only) {
  TraitSet asked = only.present;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (only.present[i]) asked |= AllTraits()[i].implied;
  }
  return (asked & TraitsNamed(std::vector<std::string>{"invalid_argument"})).any();
}

void AddUse(std::vector<double>& uses, const TraitSet& traits, double amount) {
  for (size_t trait = 0; trait < uses.size(); ++trait) {
    if (traits[trait]) uses[trait] = std::max(0.0, uses[trait] + amount);
  }
}

}  // namespace

int Aim::Misses(const TraitSet& traits) const {
  return only.Misses(traits) + CountHolding(skip, traits);
}

Explorer::Explorer(Campaign& campaign, size_t target, const Checker& checker, const Aim& aim,
                   Random random, Allowance allowance)
    : campaign_(campaign),
      target_(target),
      backend_(campaign.targets()[target].description),
      checker_(checker),
      aim_(aim),
      random_(random),
      allowance_(std::move(allowance)),
      runner_(campaign.targets()[target], campaign.limits()),
      search_(aim.guided, aim.without) {
  for (const Variant& variant : backend_.variants)
    lanes_.emplace_back(&variant, AvoidedBy(variant));
  search_.set_only_invalid(AsksForInvalid(aim.only));
  // Jobs start on different variants.
  std::ranges::rotate(lanes_, lanes_.begin() + random_.Index(lanes_.size()));
}

Explorer::~Explorer() { campaign_.scoreboard().CountRestarts(target_, runner_.restart_seconds()); }

void Explorer::Resume(Corpus& corpus, int job, int jobs) {
  corpus_ = &corpus;
  int64_t index = 0;
  for (const Candidate* entry : corpus.EntriesFor(backend_.name)) {
    const std::optional<FoundOn>& where = entry->spelled.found_on;
    if (index++ % jobs != job || aim_.Misses(entry->traits) > 0) continue;
    for (Lane& lane : lanes_) {
      if (where && !where->options.starts_with(lane.variant->options)) continue;
      // In a random order, so that short runs in a row get through all of them.
      lane.replays.push_back(entry);
      std::swap(lane.replays.back(), lane.replays[random_.Index(lane.replays.size())]);
    }
  }
}

void Explorer::Borrow(const Explorer& other) {
  // The reference costs a slow backend nothing by comparison.
  if (&other != this && !budget_.IsTight()) borrowed_ = other.latest_;
}

// The dice are thrown once for a case, or a search that tries many would always find a way in.
Search::Objections Explorer::ObjectionsOf(const Lane& lane, bool heed_hints) {
  const bool hinted = heed_hints && !random_.Chance(kIgnoreHints);
  const double threshold = heed_hints && search_.Uses(Guide::kAvoiding) ? random_.Unit() : 0;
  return [this, &lane, hinted, threshold](const TraitSet& traits) {
    const int count = aim_.Misses(traits) + (hinted ? CountHolding(lane.avoid, traits) : 0);
    return count > 0 ? count + 1 : lane.steering.Admission(traits) < threshold ? 1 : 0;
  };
}

void Explorer::AddPatrols(const Lane& lane, std::vector<Candidate>& batch) {
  for (int i = 0; i < kPatrolsPerBatch && search_.Uses(Guide::kLooking) && !budget_.IsTight();
       ++i) {
    const Region* region = patrol_.Next(regions_, lane.variant->options, random_);
    if (region == nullptr) return;
    const auto misses = [&](const TraitSet& traits) {
      return aim_.Misses(traits) + CountHolding(lane.avoid, traits) +
             region->trigger.Misses(traits);
    };
    if (auto next = patrol_.Draw(*region, misses, random_)) batch.push_back(*std::move(next));
  }
}

std::vector<Candidate> Explorer::Choose(Lane& lane) {
  const size_t size = backend_.batch > 1 ? backend_.batch : budget_.Runs(4, kSlowBatch, kFastBatch);
  std::vector<Candidate> batch;
  for (; !lane.replays.empty() && batch.size() < size / 2; lane.replays.pop_back()) {
    batch.push_back(*lane.replays.back());
    batch.back().spelled.found_on.reset();
  }
  for (Candidate& other : std::exchange(borrowed_, {})) {
    if (batch.size() < size / 2 && ObjectionsOf(lane, true)(other.traits) == 0) {
      batch.push_back(std::move(other));
    }
  }
  const size_t old = batch.size();
  // Where the aim and the hints leave nothing between them, the hints give way.
  for (bool heed_hints = true; batch.size() < size;) {
    if (auto next = search_.Next(random_, ObjectionsOf(lane, heed_hints), lane.kin, lane.uses)) {
      AddUse(lane.uses, next->traits, 1);
      if (aim_.guided && (lane.kin.size() < kMaxKin || batch.size() % 4 == 0)) {
        AddToSample(lane.kin, kMaxKin, next->spelled, random_);
      }
      batch.push_back(*std::move(next));
    } else if (!batch.empty() || !std::exchange(heed_hints, false)) {
      break;
    } else {
      // The other variants, if any can meet the aim, get nearly all the turns.
      lane.spent += kSetback;
    }
  }
  if (campaign_.targets().size() > 1) latest_.assign(batch.begin() + old, batch.end());
  // Last, so that any damage that they do reaches no other case.
  if (!batch.empty()) AddPatrols(lane, batch);
  return batch;
}

std::vector<Outcome> Explorer::Run(Lane& lane, const Variant& variant,
                                   std::vector<Candidate>& batch, bool list_alternatives) {
  batch.resize(allowance_(batch.size()));
  std::vector<Case> cases;
  cases.reserve(batch.size());
  for (const Candidate& candidate : batch) cases.push_back(candidate.spelled);
  const Checker checker = budget_.IsTight() ? checker_.WithoutRefills() : checker_;
  std::vector<Outcome> outcomes = checker.Check(cases, variant, runner_, list_alternatives);
  bool may_be_damaged = false;
  for (size_t i = 0; i < batch.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    campaign_.scoreboard().Count(target_, variant, cases[i], batch[i].traits, outcome);
    if (corpus_ != nullptr && IsRight(outcome.verdict)) {
      corpus_->Offer(batch[i],
                     {backend_.name, variant.options, backend_.version, outcome.path.name});
    }
    const std::string id = outcome.failing ? campaign_.docket().PlaceOrDefer(
                                                 target_, Failure::Of(outcome, variant), runner_)
                                           : "";
    if (!IsRight(outcome.verdict)) AddUse(lane.uses, batch[i].traits, -kUseLostByFailing);
    lane.steering.Learn(batch[i].traits, id);
    lane.steering.Suspect(batch[i].traits, Signature::Of(outcome), outcome.failing && id.empty());
    may_be_damaged |=
        outcome.verdict == Verdict::kMemory || outcome.verdict == Verdict::kAcceptedInvalid ||
        (outcome.verdict == Verdict::kWrongValues &&
         std::ranges::any_of(
             regions_, [&](const Region& region) { return region.id == id && region.may_damage; }));
  }
  // Or some later case would die of it, and never again.
  if (may_be_damaged && budget_.AffordsRestarts()) runner_.Restart(variant);
  return outcomes;
}

void Explorer::TryAlternatives(Lane& lane, std::span<const Candidate> batch,
                               std::span<const Outcome> outcomes) {
  std::map<std::string, std::vector<Candidate>> by_alternative;
  for (size_t i = 0; i < batch.size(); ++i) {
    if (outcomes[i].alternatives.empty()) continue;
    const std::string& rarest =
        *std::ranges::min_element(outcomes[i].alternatives, {},
                                  [&](const std::string& name) { return alternative_uses_[name]; });
    ++alternative_uses_[rarest];
    by_alternative[rarest].push_back(batch[i]);
  }
  for (auto& [alternative, cases] : by_alternative) {
    Run(lane, WithOptions(*lane.variant, alternative), cases, false);
  }
}

std::optional<Candidate> Explorer::DrawLarge(const Lane& lane,
                                             std::optional<Case> (*grow)(Case, Random&)) {
  const Search::Objections objections = ObjectionsOf(lane, true);
  const TraitSet wanted = aim_.only.present & (kLayer | kHuge);
  Search blind(/*guided=*/false);
  for (int tries = 0; tries < 20; ++tries) {
    const auto small = blind.Next(
        random_, [&](const TraitSet& traits) { return objections(traits | wanted); }, lane.kin);
    if (!small) break;
    const std::optional<Case> large = grow(small->spelled, random_);
    if (large && objections(TraitsOf(*large)) == 0) return WithTraits(*large);
  }
  return std::nullopt;
}

bool Explorer::StepLarge(Lane& lane) {
  const bool huge = (aim_.only.present & kHuge).any();
  const Search::Objections objections = ObjectionsOf(lane, true);
  const std::optional<Candidate> next =
      huge ? DrawLarge(lane, AsHuge)
           : lane.layers.Next(
                 random_, [&](const TraitSet& traits) { return objections(traits) == 0; },
                 [&] { return DrawLarge(lane, AsLayer); });
  if (!next) return false;
  std::vector batch = {*next};
  const std::vector<Outcome> outcomes =
      Run(lane, *lane.variant, batch, !huge && random_.Chance(kAskForAlternatives));
  if (!huge && !outcomes.empty())
    lane.layers.Learn(aim_.guided && IsComputed(outcomes[0].verdict) ? outcomes[0].path.name : "");
  TryAlternatives(lane, batch, outcomes);
  return true;
}

// A faster backend runs more cases in the time that choosing one takes, and a slower one has its
// own way.
bool Explorer::SeeksRarePaths() const {
  return search_.Uses(Guide::kRare) && !budget_.Affords(2000, 1) && !budget_.IsTight();
}

void Explorer::StepSmall(Lane& lane, std::vector<Candidate> batch) {
  const std::vector<Outcome> outcomes =
      Run(lane, *lane.variant, batch, random_.Chance(kAskForAlternatives));
  for (size_t i = 0; i < outcomes.size() && SeeksRarePaths(); ++i) {
    if (IsComputed(outcomes[i].verdict) && !batch[i].spelled.IsInvalid())
      rare_.Learn(outcomes[i].path.name, &lane - lanes_.data(), batch[i], random_);
  }
  TryAlternatives(lane, batch, outcomes);
}

bool Explorer::StepRare() {
  if (!SeeksRarePaths() || !HasTriedEveryVariant() || spent_on_rare_ >= kRareShare * spent_)
    return false;
  const std::optional<size_t> index = rare_.Turn(random_);
  if (!index) return false;
  const Stopwatch turn;
  Lane& lane = lanes_[*index];
  std::vector<Candidate> batch;
  for (int i = 0; i < kRareBatch; ++i) {
    if (auto next = rare_.Draw(ObjectionsOf(lane, true), random_))
      batch.push_back(*std::move(next));
  }
  StepSmall(lane, std::move(batch));
  const double cost = turn.Seconds();
  spent_on_rare_ += cost;
  spent_ += cost;
  return true;
}

bool Explorer::Step(bool by_time) {
  if (const int64_t now = campaign_.docket().generation(); std::exchange(generation_, now) != now) {
    regions_ = campaign_.docket().Regions(target_);
    for (Lane& lane : lanes_) lane.steering.Update(regions_, lane.variant->options);
  }
  budget_ = campaign_.targets()[target_].budget();
  // In a run that is counted in cases, the seed alone decides them. A worker asks for batches only
  // if its cases are dear, which is also all that is known before the first.
  if (!by_time || (backend_.batch > 1 && spent_ == 0))
    budget_.case_seconds = backend_.batch > 1 ? 1 : 0;
  using enum Search::Seeking;
  search_.set_seeking(budget_.IsTight() ? kFrugal : by_time ? kNone : kFading);
  const bool only_large = (aim_.only.present & (kLayer | kHuge)).any();
  const bool skips_layers =
      aim_.Misses(aim_.only.present | kLayer) > aim_.Misses(aim_.only.present);
  // The first seconds, and at least 40 cases, go to small cases, which find most bugs sooner.
  const double warm_up = by_time ? std::max(2.0, 40 * budget_.case_seconds) : 40;
  const bool large =
      only_large || (!skips_layers && spent_on_layers_ < kLayerShare * (spent_ - warm_up));
  if (!large && StepRare()) return true;
  Lane& lane = large ? lanes_[random_.Index(lanes_.size())]
                     : *std::ranges::min_element(lanes_, {}, &Lane::spent);
  const Stopwatch turn;
  if (large) {
    if (const bool found = StepLarge(lane); only_large) empty_steps_ = found ? 0 : empty_steps_ + 1;
  } else {
    std::vector<Candidate> batch = Choose(lane);
    empty_steps_ = batch.empty() ? empty_steps_ + 1 : 0;
    StepSmall(lane, std::move(batch));
  }
  const double cost = by_time ? turn.Seconds() : large ? kBatchesPerLayer : 1;
  (large ? spent_on_layers_ : lane.spent) += cost;
  spent_ += cost;
  return empty_steps_ < kMaxEmptySteps;
}

}  // namespace convfuzz

#include "harness/campaign/results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "harness/system/error.h"
#include "harness/triage/grouping.h"
#include "harness/triage/ledger.h"
#include "harness/worker/options.h"

namespace convfuzz {
namespace {

// A backend that puts sizes in its names or reasons would otherwise grow these without end.
constexpr size_t kMaxNames = 1000;
constexpr size_t kMaxNameLength = 200;
// With fewer, a variant that works may have declined them all by chance.
constexpr int64_t kCasesToBeIdle = 16;

bool IsReplay(const Results& results) {
  return results.command == "repro" || results.command == "minimize";
}

void AddNamed(std::map<std::string, int64_t>& counts, std::string name, int64_t count) {
  name.resize(std::min({name.size(), name.find('\n'), kMaxNameLength}));
  // Cut inside a character, two names could become one in the file.
  std::ranges::replace_if(name, [](unsigned char c) { return c >= 0x80; }, '?');
  counts[counts.size() < kMaxNames || counts.contains(name) ? name : "others"] += count;
}

template <typename Item, typename Key>
Item* FindBy(std::vector<Item>& items, Key Item::* key, const Key& value) {
  const auto found = std::ranges::find(items, value, key);
  return found == items.end() ? nullptr : &*found;
}

// Each shard replays the same findings. One that saw a failure knows best, and then one that saw a
// fix.
bool IsOutweighed(const Finding& finding, const std::vector<Results>& runs) {
  const auto weight = [](const Finding& f) { return f.absence ? 0 : f.fixed ? 1 : 2; };
  return std::ranges::any_of(runs, [&](const Results& run) {
    const Finding* other = run.Find(finding.id);
    return other != nullptr && weight(*other) > weight(finding);
  });
}

void AddModel(std::optional<ModelResults>& model, const std::optional<ModelResults>& other) {
  if (!model && !other) return;
  if (!model || !other || model->name != other->name ||
      !std::ranges::equal(model->layers, other->layers, {}, &ModelLayer::name, &ModelLayer::name))
    throw InputError("a model's check merges only with others of that model; report each alone");
  model->whole.insert(model->whole.end(), other->whole.begin(), other->whole.end());
}

void AddMissing(std::vector<std::string>& names, const std::vector<std::string>& more) {
  for (const std::string& name : more) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
}

void AddProfile(std::vector<ProfileTally>& profiles, const ProfileTally& other) {
  ProfileTally* same = FindBy(profiles, &ProfileTally::name, other.name);
  if (same == nullptr) return profiles.push_back(other);
  AddMissing(same->variants, other.variants);
  same->rows += other.rows;
  same->executed += other.executed;
  same->left_out += other.left_out;
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  return *this;
}

int64_t Counts::Total() const { return std::reduce(counts_.begin(), counts_.end()); }

int64_t Counts::Failures() const {
  int64_t failures = 0;
  for (const Verdict verdict : AllValues<Verdict>())
    failures += IsFailure(verdict) ? (*this)[verdict] : 0;
  return failures;
}

BackendResults BackendResults::Of(const Description& backend) {
  BackendResults results{backend.name, backend.version, backend.device};
  for (const Variant& variant : backend.variants) {
    results.variants.push_back(variant.options);
    results.by_variant[variant.options].lowering_only = variant.lowering_only;
  }
  return results;
}

void BackendResults::Count(DType type, const TraitSet& case_traits, const Outcome& outcome) {
  const Verdict verdict = outcome.verdict;
  ++counts[verdict];
  for (size_t i = 0; i < traits.size(); ++i) {
    if (case_traits[i]) ++traits[i][static_cast<size_t>(type)][verdict];
  }
  if (verdict == Verdict::kUnsupported) AddNamed(declined, outcome.reason, 1);
  if (IsFailure(verdict) || IsComputed(verdict)) {
    ++executed;
    blind += outcome.blind ? 1 : 0;
    if (!outcome.path.name.empty()) AddNamed(implementations, outcome.path.name, 1);
  }
}

BackendResults& BackendResults::operator+=(const BackendResults& other) {
  AddMissing(variants, other.variants);
  for (const ProfileTally& profile : other.profiles) AddProfile(profiles, profile);
  counts += other.counts;
  executed += other.executed;
  blind += other.blind;
  for (const auto& [variant, tally] : other.by_variant) {
    VariantTally& own = by_variant[variant];
    own = {tally.lowering_only, own.wanted + tally.wanted, own.executed + tally.executed};
  }
  for (const Support& support : other.supported) {
    Support* same = FindBy(supported, &Support::hardware, support.hardware);
    if (same == nullptr) supported.push_back(support);
    if (same != nullptr && support.trials.size() > same->trials.size()) *same = support;
  }
  for (size_t i = 0; i < traits.size(); ++i) {
    for (size_t type = 0; type < traits[i].size(); ++type) traits[i][type] += other.traits[i][type];
  }
  for (const auto& [path, count] : other.implementations) AddNamed(implementations, path, count);
  for (const auto& [reason, count] : other.declined) AddNamed(declined, reason, count);
  // Searches that ran side by side have no common curve, so the longest stands for them.
  if (other.progress.size() > progress.size()) progress = other.progress;
  restart_seconds += other.restart_seconds;
  return *this;
}

int64_t BackendResults::Lowered() const {
  int64_t lowered = 0;
  for (const auto& [variant, tally] : by_variant)
    lowered += tally.lowering_only ? tally.executed : 0;
  return lowered;
}

std::vector<std::string> BackendResults::IdleVariants(int64_t wanted) const {
  std::vector<std::string> idle;
  for (const auto& [variant, tally] : by_variant) {
    if (tally.executed == 0 && tally.wanted >= wanted) idle.push_back(variant);
  }
  return idle;
}

std::set<std::string> Results::CheckedLayers(const std::string& backend) const {
  std::set<std::string> layers;
  for (const Row& row : rows) {
    if (row.backend == backend && row.HasModelTensors() &&
        (row.verdict <= Verdict::kFallback || IsFailure(row.verdict)))
      layers.insert(row.layer);
  }
  return layers;
}

bool Results::IsInexact(const ModelLayer& layer) const {
  return std::ranges::any_of(rows, [&](const Row& row) {
    return row.name == layer.name && (IsFailure(row.verdict) || row.verdict == Verdict::kAllowed);
  });
}

std::map<std::string, int64_t> Results::UnreachedKernels(const WholeRun& run) const {
  const Options whole(run.variant);
  std::map<std::string, int64_t> counts;
  for (const std::string& name : run.implementations) ++counts[name];
  std::set<std::pair<std::string, std::string>> seen;
  for (const Row& row : rows) {
    if (row.backend != run.backend || !row.HasModelTensors()) continue;
    const Options own(row.variant);
    const auto shares = [&](const auto& option) { return own.Find(option.first) == option.second; };
    if (std::ranges::all_of(whole.entries(), shares) &&
        seen.emplace(row.layer, row.implementation).second)
      --counts[row.implementation];
  }
  std::erase_if(counts, [](const auto& entry) { return entry.second <= 0; });
  return counts;
}

std::optional<std::string> Results::DoubtOf(const BackendResults& backend) const {
  if (model) {
    const size_t checked = CheckedLayers(backend.name).size();
    if (checked < model->layers.size()) {
      return fmt::format("{} of {} convolutions went unchecked on {}",
                         model->layers.size() - checked, model->layers.size(), backend.name);
    }
    for (const WholeRun& run : model->whole) {
      if (run.backend == backend.name && run.IsWrongElsewhere()) {
        return fmt::format("the whole model {} on {}, for a cause that no convolution shows",
                           Name(run.verdict), backend.name);
      }
    }
  }
  // One replayed case may be one that must be declined.
  const int64_t rejected = IsReplay(*this) ? backend.counts[Verdict::kRejected] : 0;
  if (backend.executed + backend.Lowered() + rejected == 0)
    return "no case executed on " + backend.name;
  const std::vector<std::string> idle = backend.IdleVariants(kCasesToBeIdle);
  if (idle.empty() || model) return std::nullopt;
  return fmt::format("no case executed on {}:{}; mend that variant, or select the others",
                     backend.name, idle[0]);
}

std::optional<std::string> Results::Doubt() const {
  // A replayed case need not suit every backend.
  if (IsReplay(*this)) {
    return std::ranges::all_of(backends,
                               [&](auto& backend) { return DoubtOf(backend).has_value(); })
               ? std::optional<std::string>("no case executed")
               : std::nullopt;
  }
  for (const BackendResults& backend : backends) {
    if (auto doubt = DoubtOf(backend)) return doubt;
  }
  return std::nullopt;
}

double Results::Seconds() const {
  double seconds = 0;
  for (const Sitting& sitting : sittings) seconds += sitting.seconds;
  return seconds;
}

std::string Results::Cpus() const {
  std::set<std::string> cpus;
  for (const Sitting& sitting : sittings) cpus.insert(sitting.cpu);
  return fmt::to_string(fmt::join(cpus, "; "));
}

bool Results::HasHarnessErrors() const {
  return std::ranges::any_of(findings, [](const Finding& finding) {
    return !finding.fixed && finding.signature.kind == Verdict::kHarnessError;
  });
}

const Finding* Results::Find(const std::string& id) const {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  return found == findings.end() ? nullptr : &*found;
}

const KnownCheck* Results::KnownIssueOf(const Finding& finding) const {
  const auto found = std::ranges::find(known_issues, finding.id, &KnownCheck::id);
  return finding.known && found != known_issues.end() ? &*found : nullptr;
}

std::vector<Shard> Results::MissingShards() const {
  std::set<int64_t> counts;
  for (const Sitting& sitting : sittings) counts.insert(sitting.shard.count);
  std::vector<Shard> missing;
  for (const int64_t count : counts) {
    for (Shard shard{1, count}; shard.index <= count; ++shard.index) {
      if (std::ranges::count(sittings, shard, &Sitting::shard) == 0) missing.push_back(shard);
    }
  }
  return missing;
}

std::vector<Shard> Results::UnfinishedShards() const {
  std::set<Shard> shards;
  for (const Sitting& sitting : sittings) {
    if (sitting.shard.count > 1) shards.insert(sitting.shard);
  }
  for (const Sitting& sitting : sittings) {
    if (sitting.finished) shards.erase(sitting.shard);
  }
  return {shards.begin(), shards.end()};
}

Results Merge(const std::vector<Results>& runs) {
  Results merged{.command = runs[0].command,
                 .complete = true,
                 .merged = true,
                 .suite = runs[0].suite,
                 .model = runs[0].model};
  Ledger ledger;
  std::set<std::string> case_names;
  for (const Results& run : runs) {
    if (run.command != merged.command) merged.command = "report";
    if (run.suite != merged.suite) merged.suite.clear();
    if (&run != runs.data()) AddModel(merged.model, run.model);
    for (const NamedCase& c : run.cases) {
      if (case_names.insert(c.name).second) merged.cases.push_back(c);
    }
    merged.complete &= run.complete;
    merged.sittings.insert(merged.sittings.end(), run.sittings.begin(), run.sittings.end());
    for (const BackendResults& backend : run.backends) {
      BackendResults* same = FindBy(merged.backends, &BackendResults::name, backend.name);
      if (same == nullptr) {
        merged.backends.push_back(backend);
      } else if (same->version == backend.version) {
        *same += backend;
      } else {
        throw InputError(
            fmt::format("these runs are of two versions of {}, {} and {}; report each alone",
                        backend.name, same->version, backend.version));
      }
    }
    for (const KnownCheck& check : run.known_issues) {
      KnownCheck* same = FindBy(merged.known_issues, &KnownCheck::id, check.id);
      if (same == nullptr) merged.known_issues.push_back(check);
      if (same != nullptr && check.status < same->status) *same = check;
    }
    std::map<std::string, std::string> new_ids;
    for (const Finding& finding : run.findings) {
      if (IsOutweighed(finding, runs)) continue;
      // What every shard has carried over from an earlier night is still one finding.
      Finding* same = ledger.Find(finding.id);
      const bool is_carried =
          same != nullptr && same->IsNew() && finding.IsNew() &&
          (finding.signature == kLostSupport || !finding.replaces.empty() || finding.absence);
      if (is_carried) AddTallies(*same, finding);
      new_ids[finding.id] = is_carried ? same->id : ledger.Add(finding).id;
    }
    for (const Row& row : run.rows) merged.rows.emplace_back(row).finding = new_ids[row.finding];
  }
  for (Row& row : merged.rows) row.finding = ledger.CurrentId(row.finding);
  merged.findings = ledger.findings();
  merged.complete &= merged.MissingShards().empty();
  return merged;
}

}  // namespace convfuzz

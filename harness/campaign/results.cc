#include "harness/campaign/results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "harness/case/error.h"
#include "harness/triage/ledger.h"

namespace convfuzz {
namespace {

// A backend that puts sizes in its names or reasons would otherwise grow these without end.
constexpr size_t kMaxNames = 1000;
constexpr size_t kMaxNameLength = 200;

void Tally(std::map<std::string, int64_t>& counts, std::string name, int64_t count) {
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
  for (const Variant& variant : backend.variants) results.variants.push_back(variant.options);
  return results;
}

void BackendResults::Count(DType type, const TraitSet& case_traits, const Outcome& outcome) {
  static const TraitSet impossible = TraitsNamed(std::array<std::string, 1>{"impossible"});
  const Verdict verdict = outcome.verdict;
  ++counts[verdict];
  for (size_t i = 0; i < traits.size(); ++i) {
    if (case_traits[i]) ++traits[i][static_cast<size_t>(type)][verdict];
  }
  if (verdict == Verdict::kUnsupported) Tally(declined, outcome.reason, 1);
  if (IsFailure(verdict) || (IsRight(verdict) && !Includes(case_traits, impossible))) {
    ++executed;
    blind += outcome.blind ? 1 : 0;
    if (!outcome.path.name.empty()) Tally(implementations, outcome.path.name, 1);
  }
}

BackendResults& BackendResults::operator+=(const BackendResults& other) {
  for (const std::string& variant : other.variants) {
    if (std::ranges::count(variants, variant) == 0) variants.push_back(variant);
  }
  counts += other.counts;
  executed += other.executed;
  blind += other.blind;
  for (size_t i = 0; i < traits.size(); ++i) {
    for (size_t type = 0; type < traits[i].size(); ++type) traits[i][type] += other.traits[i][type];
  }
  for (const auto& [path, count] : other.implementations) Tally(implementations, path, count);
  for (const auto& [reason, count] : other.declined) Tally(declined, reason, count);
  // Searches that ran side by side have no common curve, so the longest stands for them.
  if (other.progress.size() > progress.size()) progress = other.progress;
  restart_seconds += other.restart_seconds;
  return *this;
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
  Results merged{
      .command = runs[0].command, .complete = true, .merged = true, .suite = runs[0].suite};
  Ledger ledger;
  std::set<std::string> case_names;
  for (const Results& run : runs) {
    if (run.command != merged.command) merged.command = "report";
    if (run.suite != merged.suite) merged.suite.clear();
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
      if (same != nullptr) same->status = std::min(same->status, check.status);
    }
    std::map<std::string, std::string> new_ids;
    for (const Finding& finding : run.findings) new_ids[finding.id] = ledger.Add(finding).id;
    for (const Row& row : run.rows) merged.rows.emplace_back(row).finding = new_ids[row.finding];
  }
  for (Row& row : merged.rows) row.finding = ledger.CurrentId(row.finding);
  merged.findings = ledger.findings();
  merged.complete &= merged.MissingShards().empty();
  return merged;
}

}  // namespace convfuzz

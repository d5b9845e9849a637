#include "harness/campaign/corpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "harness/case/case_file.h"
#include "harness/generate/generator.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

// The same case on a new path replaces its old file. `c` has its `found_on`.
std::string CorpusFileName(Case c) {
  const std::string backend = std::exchange(c.found_on, std::nullopt)->backend;
  return fmt::format("{}-{:016x}.json", backend, HashText(FormatCase(c)));
}

// A corpus is only a head start, so one bad file must not stop every later search.
std::vector<std::pair<fs::path, Candidate>> ReadCorpus(const fs::path& folder,
                                                       std::vector<std::string>& errors) {
  std::vector<std::pair<fs::path, Candidate>> entries;
  for (const fs::path& path : SortedEntries(folder)) {
    if (!IsCaseFileName(path) || is_directory(path)) continue;
    try {
      entries.emplace_back(path, WithTraits(LoadCase(path)));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }
  return entries;
}

bool AddRecorded(std::map<std::string, FeatureSet>& features, const Candidate& entry) {
  const FoundOn& where = *entry.spelled.found_on;
  return features[where.backend].Add(entry.spelled, entry.traits, where.implementation);
}

bool WasSavedByCorpus(const fs::path& path, const Case& c) {
  return c.found_on && path.filename() == CorpusFileName(c);
}

}  // namespace

Corpus::Corpus(fs::path folder) : folder_(std::move(folder)) {
  std::error_code reported_by_reading;
  fs::create_directories(folder_, reported_by_reading);
  for (auto& [path, entry] : ReadCorpus(folder_, errors_)) {
    if (WasSavedByCorpus(path, entry.spelled)) AddRecorded(features_, entry);
    entries_.push_back(std::move(entry));
  }
}

std::vector<const Candidate*> Corpus::EntriesFor(const std::string& backend) const {
  std::vector<const Candidate*> entries;
  for (const Candidate& entry : entries_) {
    const std::optional<FoundOn>& where = entry.spelled.found_on;
    if (!where || where->backend == backend) entries.push_back(&entry);
  }
  return entries;
}

void Corpus::Offer(const Candidate& candidate, FoundOn where) {
  if (candidate.spelled.IsInvalid() || WorkOf(candidate.spelled) > kLargestGeneratedWork) return;
  Candidate entry = candidate;
  entry.spelled.found_on = std::move(where);
  {
    const std::lock_guard lock(mutex_);
    if (!AddRecorded(features_, entry)) return;
  }
  SaveCase(folder_ / CorpusFileName(entry.spelled), entry.spelled);
}

Pruned PruneCorpus(const fs::path& folder) {
  Pruned pruned;
  auto entries = ReadCorpus(folder, pruned.errors);
  pruned.kept = std::ssize(entries);
  std::erase_if(entries,
                [](const auto& e) { return !WasSavedByCorpus(e.first, e.second.spelled); });
  std::ranges::stable_sort(entries, {}, [](const auto& e) { return WorkOf(e.second.spelled); });
  // Cheapest first, to drop the costly; then back, to drop what the remaining costly ones cover.
  for (int pass = 0; pass < 2; ++pass) {
    // Exact, unlike a FeatureSet, since a file that is removed is gone.
    std::map<std::string, std::unordered_set<uint64_t>> features;
    pruned.removed += std::erase_if(entries, [&](const auto& entry) {
      const auto& [c, traits] = entry.second;
      bool is_needed = false;
      for (const uint64_t feature : FeaturesOf(c, traits, c.found_on->implementation))
        is_needed |= features[c.found_on->backend].insert(feature).second;
      return !is_needed && fs::remove(entry.first);
    });
    std::ranges::reverse(entries);
  }
  pruned.kept -= pruned.removed;
  return pruned;
}

}  // namespace convfuzz

#include "harness/campaign/corpus.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/case_file.h"
#include "harness/case/error.h"
#include "harness/case/files.h"
#include "harness/generate/generator.h"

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
    std::map<std::string, FeatureSet> features;
    pruned.removed += std::erase_if(entries, [&](const auto& entry) {
      return !AddRecorded(features, entry.second) && fs::remove(entry.first);
    });
    std::ranges::reverse(entries);
  }
  pruned.kept -= pruned.removed;
  return pruned;
}

}  // namespace convfuzz

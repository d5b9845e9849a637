// `results.json`, described in docs/results.md.
#pragma once

#include <filesystem>
#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

inline constexpr int kResultsFormat = 1;
inline constexpr size_t kMaxResultsBytes = size_t{1} << 30;
inline constexpr int64_t kMaxShards = 10'000;

Json NamedCaseToJson(const NamedCase& c);
NamedCase ReadNamedCase(const Field& field);

std::string FormatResults(const Results& results);

// These throw an InputError that names the key (and the file). Unknown keys are ignored.
Results ParseResults(std::string_view text);
// `path` is the file, or a run's folder.
Results LoadResults(const std::filesystem::path& path);

// Reads "I/N". Throws InputError.
Shard ParseShard(const std::string& text);
std::string FormatShard(const Shard& shard);

}  // namespace convfuzz

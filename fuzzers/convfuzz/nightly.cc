// `convfuzz nightly`. docs/nightly.md describes the state folder.
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/results_file.h"
#include "harness/conform/changes.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "reports/terminal.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> RunsIn(const fs::path& folder) {
  std::vector<fs::path> runs =
      is_directory(folder) ? SortedEntries(folder) : std::vector<fs::path>{};
  std::erase_if(runs, [](const fs::path& run) { return !exists(run / "results.json"); });
  std::ranges::stable_sort(runs, {},
                           [](auto& run) { return last_write_time(run / "results.json"); });
  return runs;
}

// Whether two shards can be of one night.
bool BelongTogether(const Results& a, const Results& b) {
  const auto agrees = [&](const BackendResults& one) {
    const auto other = std::ranges::find(b.backends, one.name, &BackendResults::name);
    return other == b.backends.end() || other->version == one.version;
  };
  return !a.sittings.empty() && !b.sittings.empty() &&
         a.sittings.back().shard.count == b.sittings.back().shard.count &&
         std::ranges::all_of(a.backends, agrees);
}

class Night {
 public:
  explicit Night(fs::path state) : state_(std::move(state)) {}

  int RunShard(const Shard& shard, FuzzFlags flags) const {
    const fs::path out = state_ / "shards" / fmt::format("{}-of-{}", shard.index, shard.count);
    // Before anything can fail, so that no older result passes for tonight's.
    for (const fs::path& run : RunsIn(state_ / "shards")) {
      if (run == out || shard.count == 1) SetAside(run);
    }
    flags.shard = FormatShard(shard);
    flags.corpus = state_ / "corpus";
    flags.run.out = out;
    flags.keeps_every_backend = true;
    const fs::path known = state_ / "known.toml";
    const auto is_that_file = [&](const std::string& path) {
      return exists(fs::path(path)) && equivalent(known, path);
    };
    if (exists(known) && std::ranges::none_of(flags.run.known, is_that_file))
      flags.run.known.push_back(known);
    if (exists(state_ / "last/results.json")) flags.replay.push_back(state_ / "last");
    std::ranges::copy(RunsIn(state_ / "unmerged"), std::back_inserter(flags.replay));
    return RunFuzz(flags);
  }

  int MergeShards() const {
    const Results tonight = LoadShards();
    const std::string changes = ChangesUpTo(tonight);
    fs::remove_all(state_ / "tonight");
    {
      RunFolder folder(state_ / "tonight");
      folder.Save(tonight);
      folder.Publish(tonight);
    }
    AppendToSummary(changes);
    if (exists(state_ / "last")) {
      fs::remove_all(state_ / "before");
      fs::rename(state_ / "last", state_ / "before");
    }
    fs::rename(state_ / "tonight", state_ / "last");
    fs::remove_all(state_ / "shards");
    // Each shard has taken up their findings.
    if (tonight.complete) fs::remove_all(state_ / "unmerged");
    fmt::print("{}", FormatSummary(tonight));
    if (is_directory(state_ / "corpus")) RunPrune(state_ / "corpus");
    fmt::print("\nSince last night:\n{}\nReport: {}\n", changes,
               Printable((state_ / "last/index.html").string()));
    return ExplainExitCode(tonight);
  }

 private:
  // Keeps a shard that was never merged, for the next ones to replay.
  void SetAside(const fs::path& run) const {
    const RunFolder held_against_its_own_run(run);
    create_directories(state_ / "unmerged");
    fs::path place;
    for (int n = 1; place.empty() || exists(place); ++n)
      place = state_ / "unmerged" / fmt::format("{}-{}", run.filename().string(), n);
    fs::rename(run, place);
  }

  Results LoadShards() const {
    const std::vector<fs::path> runs = RunsIn(state_ / "shards");
    if (runs.empty())
      throw HarnessError(fmt::format("no shard left results in {}", (state_ / "shards").string()));
    const Results latest = LoadResults(runs.back());
    std::vector<Results> shards;
    for (const fs::path& run : runs) {
      Results shard = LoadResults(run);
      if (BelongTogether(shard, latest)) {
        shards.push_back(std::move(shard));
        continue;
      }
      fmt::print("{} is of another night or version. The next night will replay it.\n",
                 Printable(run.string()));
      SetAside(run);
    }
    if (shards.empty()) throw InputError(fmt::format("{} holds no sitting", runs.back().string()));
    std::ranges::stable_sort(shards, {},
                             [](const Results& shard) { return shard.sittings.back().shard; });
    Results tonight = Merge(shards);
    tonight.complete &= shards.size() == runs.size();
    return tonight;
  }

  std::string ChangesUpTo(const Results& tonight) const {
    if (!exists(state_ / "last/results.json"))
      return "There is no earlier night to compare with.\n";
    try {
      const Results last = LoadResults(state_ / "last");
      return FormatChanges(FindChanges(last, tonight));
    } catch (const InputError& error) {
      return Printable(error.what()) + '\n';
    }
  }

  // Indented, so that whatever a backend said stays text.
  void AppendToSummary(const std::string& changes) const {
    const fs::path path = state_ / "tonight/summary.md";
    std::string summary = ReadFile(path, kMaxResultsBytes) + "\n## Since last night\n\n";
    std::istringstream lines(changes);
    for (std::string line; std::getline(lines, line);) summary += "    " + line + '\n';
    WriteFile(path, summary);
  }

  fs::path state_;
};

}  // namespace

int RunNightly(const std::vector<std::string>& words, FuzzFlags flags) {
  const Night night(words.back());
  if (words.size() == 2 && words[0] == "merge") return night.MergeShards();
  if (words.size() == 3 && words[0] == "shard") {
    // Findings are for the merge to judge, so they do not fail a shard.
    const int code = night.RunShard(ParseShard(words[1]), std::move(flags));
    return code == kExitNewFailure ? kExitClean : code;
  }
  if (words.size() > 1 || words[0] == "merge" || words[0] == "shard")
    throw InputError("write `nightly STATE`, `nightly shard I/N STATE` or `nightly merge STATE`");
  night.RunShard({}, std::move(flags));
  return night.MergeShards();
}

}  // namespace convfuzz

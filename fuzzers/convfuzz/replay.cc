#include "fuzzers/convfuzz/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "fuzzers/convfuzz/catalog.h"
#include "harness/case/case_file.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/triage/comparison.h"
#include "harness/triage/retrace.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

Replay LoadReplay(const fs::path& path) {
  Replay replay{path, LoadCase(path)};
  try {
    if (replay.spelled.found_on) Options(replay.spelled.found_on->options).Text();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: found_on.options: {}", path.string(), error.what()));
  }
  const fs::path history = path.parent_path() / "history";
  if (path.stem() != "case" || !is_directory(history)) return replay;
  replay.history_paths = SortedEntries(history);
  for (const fs::path& file : replay.history_paths) {
    const Case c = LoadCase(file);
    replay.history.push_back({c, c.found_on.value_or(FoundOn{}).options});
  }
  return replay;
}

void Collect(const fs::path& path, Replays& found) try {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return found.replays.push_back(LoadReplay(path));
  for (const char* name : {"case.json", "case.safetensors"}) {
    if (exists(path / name) && exists(path / "original.json")) return Collect(path / name, found);
  }
  if (exists(path / "results.json")) {
    if (exists(path / "findings")) Collect(path / "findings", found);
    return;
  }
  for (const fs::path& entry : SortedEntries(path)) {
    if (is_directory(symlink_status(entry)) ||
        (IsCaseFileName(entry) && !is_directory(entry, ignored)))
      Collect(entry, found);
  }
} catch (const InputError& error) {
  found.errors.emplace_back(error.what());
}

// A setting can name code to load, which a file from a stranger must not do. Plain words cannot.
std::string PlainOptions(const std::string& options) {
  const Options all(options);
  Options plain;
  for (const auto& [key, value] : all.entries()) {
    if (value.find_first_of(":./\\") == std::string::npos) plain.Set(key, value);
  }
  return plain.Text();
}

class Placer {
 public:
  Placer(const Selection& selection, const Checker& checker, const Limits& limits)
      : selection_(selection), checker_(checker), limits_(limits) {}

  void Place(Replay& replay) {
    const std::optional<FoundOn>& found = replay.spelled.found_on;
    if (selection_.empty() && found && !found->backend.empty()) return PlaceWhereFound(replay);
    if (selected_.empty()) {
      for (Target& target : OpenTargets(selection_, limits_))
        selected_.push_back(Keep(std::move(target)));
    }
    for (auto [index, variants] : selected_) {
      if (found && found->backend == targets_[index].name()) {
        const std::optional<Variant> there = FindPath(replay, index, variants);
        if (there && std::ranges::count(variants, there->options, &Variant::options) == 0) {
          variants.insert(variants.begin(), *there);
        }
      }
      replay.venues.push_back({index, std::move(variants)});
    }
  }

  std::vector<Target> targets() && { return std::move(targets_); }

 private:
  Venue Keep(Target target) {
    std::vector<Variant> variants = target.description.variants;
    const size_t index =
        std::ranges::find(targets_, target.name(), &Target::name) - targets_.begin();
    if (index == targets_.size()) targets_.push_back(std::move(target));
    return {index, std::move(variants)};
  }

  std::optional<Variant> FindPath(const Replay& replay, size_t index,
                                  std::vector<Variant> variants) {
    Description backend = targets_[index].description;
    backend.variants = std::move(variants);
    WorkerRunner runner(targets_[index], limits_);
    return Retrace(replay.spelled, backend, checker_, runner);
  }

  // A backend lists its slowest variants only to someone who names them.
  std::optional<std::vector<Variant>> OnlyWhereNamed(const FoundOn& found, size_t index) try {
    Description& listed = targets_[index].description;
    const Description named =
        Describe(targets_[index].command, PlainOptions(found.options), limits_);
    if (!named.unavailable.empty()) return std::nullopt;
    std::vector<Variant> variants = SelectVariants(named, Options(PlainOptions(found.options)));
    std::erase_if(variants, [&](const Variant& variant) {
      return BaseVariant(listed, variant.options).has_value();
    });
    if (variants.empty()) return std::nullopt;
    listed.timeout_seconds = std::max(listed.timeout_seconds, named.timeout_seconds);
    return variants;
  } catch (const InputError&) {
    return std::nullopt;  // It has no such option here.
  }

  void PlaceWhereFound(Replay& replay) {
    const FoundOn& found = *replay.spelled.found_on;
    if (!whole_.contains(found.backend)) {
      try {
        Selection named = selection_;
        named.backends = {found.backend.substr(0, found.backend.find(':'))};
        whole_[found.backend] = Keep(OpenTargets(named, limits_)[0]);
      } catch (const std::runtime_error& error) {
        throw HarnessError(
            fmt::format("{} was found on a backend that this machine cannot reach: {}",
                        replay.path.string(), error.what()));
      }
    }
    auto [index, variants] = whole_[found.backend];
    if (const auto there =
            found.options.empty() ? std::nullopt : FindPath(replay, index, variants)) {
      variants = {WithOptions(*there, PlainOptions(found.options))};
    } else if (auto named = found.options.empty() ? std::nullopt : OnlyWhereNamed(found, index)) {
      variants = *std::move(named);
    } else if (!found.options.empty()) {
      fmt::print(
          "{}\n",
          Printable(fmt::format(
              "{}: this machine cannot reach {}:{}, where it was found; running the other variants",
              replay.path.string(), found.backend, found.options)));
    }
    replay.venues.push_back({index, std::move(variants)});
  }

  const Selection& selection_;
  const Checker& checker_;
  const Limits& limits_;
  std::vector<Target> targets_;
  std::vector<Venue> selected_;
  std::map<std::string, Venue> whole_;  // Backends with all their variants.
};

}  // namespace

Replays LoadReplays(std::span<const std::string> paths) {
  Replays found;
  for (const std::string& path : paths) {
    const size_t before = found.replays.size() + found.errors.size();
    Collect(path, found);
    if (found.replays.size() + found.errors.size() == before)
      found.errors.push_back(path + ": there is no case file in this folder");
  }
  return found;
}

std::vector<Target> PlaceReplays(std::vector<Replay>& replays, const Selection& selection,
                                 const Checker& checker, const Limits& limits) {
  Placer placer(selection, checker, limits);
  for (Replay& replay : replays) placer.Place(replay);
  return std::move(placer).targets();
}

}  // namespace convfuzz

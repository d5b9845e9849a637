// What `repro` and `minimize` share: finding the cases that paths name, and where each should run.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "fuzzers/convfuzz/commands.h"
#include "harness/check/checker.h"
#include "harness/run/worker_runner.h"

namespace convfuzz {

struct Venue {
  size_t target = 0;
  std::vector<Variant> variants;
};

struct Replay {
  std::filesystem::path path;
  Case spelled;
  // What a finding needs run before it.
  std::vector<std::filesystem::path> history_paths;
  std::vector<Trial> history;
  std::vector<Venue> venues;
};

struct Replays {
  std::vector<Replay> replays;
  std::vector<std::string> errors;  // Of each bad file, and each folder with no case in it.
};

// A path is a case file, a finding, a run, or a folder of any of those.
Replays LoadReplays(std::span<const std::string> paths);

// Opens the backends that the replays need, and sets their venues: the user's selection, or else
// where each was found, or else every native backend. Says so where that path is out of reach.
std::vector<Target> PlaceReplays(std::vector<Replay>& replays, const Selection& selection,
                                 const Checker& checker, const Limits& limits);

}  // namespace convfuzz

// The cases that a user wants to stay supported, so that a backend cannot turn green by declining.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "harness/campaign/results.h"
#include "harness/run/worker_runner.h"

namespace convfuzz {

using Pins = std::set<std::pair<std::string, std::string>>;  // Backend and case name.

// Reads lines of a backend and a shell pattern for case names. A line that matches none of `cases`
// is tried on `others`. Throws InputError if a line for one of the targets matches no case, or if
// no line is for any of them.
Pins ParsePins(std::string text, std::span<const Target> targets, std::span<const NamedCase> cases,
               std::span<const NamedCase> others = {});
Pins LoadPins(const std::filesystem::path& path, std::span<const Target> targets,
              std::span<const NamedCase> cases, std::span<const NamedCase> others);

// A file that pins every case that some variant of its backend passed.
std::string FormatPins(const Results& results);

}  // namespace convfuzz

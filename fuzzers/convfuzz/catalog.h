// Turns the names of backends into the commands that start their workers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fuzzers/convfuzz/commands.h"
#include "harness/worker/worker_runner.h"

namespace convfuzz {

// Where the Python workers and the conformance suites are installed.
std::filesystem::path ShareFolder();

// Ours, whether installed or not, and any other `convfuzz-worker-NAME` beside this program.
std::vector<std::string> NativeBackends();
std::vector<std::string> FrameworkBackends();

// Starts the backend "NAME[:OPTIONS]" and asks. If it cannot run here, its description says why.
// Throws InputError for an unknown name or option.
Target ProbeBackend(const std::string& spec, const std::string& python, const Limits& limits);

// The selected backends, or else every native one that can run here. Throws HarnessError if one
// that was asked for cannot.
std::vector<Target> OpenTargets(const Selection& selection, const Limits& limits);

std::string ShellQuoted(const std::string& word);

}  // namespace convfuzz

// Turns the names of backends into the commands that start their workers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fuzzers/convfuzz/commands.h"
#include "harness/run/worker_runner.h"

namespace convfuzz {

// Where the versions of the conformance suite are installed.
std::filesystem::path SuiteFolder();

// Every name that `--backend` takes, whether it can run here or not.
std::vector<std::string> AllBackends(const Selection& selection);

// Starts the backend "NAME[:OPTIONS]" and asks. If it cannot run here, its description says why.
// Throws InputError for an unknown name or option.
Target ProbeBackend(const std::string& spec, const Selection& selection, const Limits& limits);

// The selected backends, or else the config's, or else every native one that can run here. Throws
// HarnessError if one that was asked for cannot.
std::vector<Target> OpenTargets(const Selection& selection, const Limits& limits);

// Starts the program that cuts a model into layers.
Command ModelCommand(const Selection& selection);

std::string ShellQuoted(const std::string& word);

}  // namespace convfuzz

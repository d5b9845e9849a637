#include <fmt/format.h>

#include <cstdlib>

#include "fuzzers/convfuzz/catalog.h"
#include "harness/campaign/config.h"
#include "harness/format/printable.h"
#include "harness/triage/comparison.h"

namespace convfuzz {

void Configure(RunFlags& flags) {
  namespace fs = std::filesystem;
  Selection& selection = flags.selection;
  const fs::path path = flags.config.empty() ? "convfuzz.toml" : flags.config;
  Config config;
  if (!flags.no_config && (!flags.config.empty() || exists(path))) {
    config = LoadConfig(path);
    fmt::print(stderr, "Using {}.\n", Printable(path.string()));
  }
  const fs::path folder = path.parent_path();
  selection.usual = config.backends;
  for (const auto& [name, command] : config.workers) {
    selection.named[name] =
        folder.empty() ? command
                       : fmt::format("cd {} || exit; {}", ShellQuoted(absolute(folder)), command);
    if (config.backends.empty()) selection.usual.push_back(name);
  }
  for (const std::string& file : config.known) {
    std::error_code missing;
    const auto is_same = [&](const std::string& given) {
      return fs::equivalent(given, folder / file, missing);
    };
    if (std::ranges::none_of(flags.known, is_same)) flags.known.push_back(folder / file);
  }
  if (selection.python.empty() && config.python) {
    selection.python =
        config.python->contains('/') ? (folder / *config.python).string() : *config.python;
  }
  if (selection.python.empty()) {
    // The wheel's command sets it to the interpreter that it was installed for.
    const char* installed_for = std::getenv("CONVFUZZ_PYTHON");
    selection.python = installed_for != nullptr ? installed_for : "python3";
  }
  if (!flags.timeout) flags.timeout = config.timeout;
  if (!flags.memory_mib) flags.memory_mib = config.memory_mib;
  if (!flags.jobs) flags.jobs = config.jobs;
}

}  // namespace convfuzz

// What tests that start real programs share. A test that includes this depends on the programs
// that it starts: say so with add_dependencies.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/check/checker.h"
#include "harness/run/worker_runner.h"
#include "harness/system/files.h"

namespace convfuzz {

// A built worker, as `--backend NAME:OPTIONS` would select it.
class TestWorker {
 public:
  explicit TestWorker(std::string_view name, std::string_view options = "");

  const Target& target() const { return *target_; }
  const std::vector<Variant>& variants() const { return target_->description.variants; }
  Runner& runner() { return *runner_; }

  // These take a case file's text, and run it on the first variant.
  Outcome Check(std::string_view case_text);
  Evidence Examine(std::string_view case_text);
  // Builds and runs the case's exported program, and returns its exit code and output.
  struct ShellResult RunExported(std::string_view case_text);

 private:
  std::unique_ptr<Target> target_;
  std::unique_ptr<WorkerRunner> runner_;
};

struct ShellResult {
  int code = 0;        // 128 plus the signal, for a program that died.
  std::string output;  // Standard output and standard error together.
};

// Runs a shell line in `folder`, with the built programs first on PATH.
ShellResult RunShell(const std::filesystem::path& folder, const std::string& line);

}  // namespace convfuzz

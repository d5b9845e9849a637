// What every command that runs cases does before and after: signals, limits, known issues, the
// output folder, the progress line, the summary and the exit code.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/campaign.h"
#include "harness/check/checker.h"
#include "reports/run_folder.h"

namespace convfuzz {

// A folder under `convfuzz-out` that no run has used.
std::string NewFolderName(const std::string& command);

// Names, on standard error, the files that are no cases.
void ReportLeftOut(const std::vector<std::string>& errors);

// Returns the exit code, by the contract in the README, and says why the run cannot pass if it
// cannot.
int ExplainExitCode(const Results& results);

class Run {
 public:
  // Starts the clock. From here on, SIGINT, SIGTERM and SIGHUP stop the run in good order.
  Run(std::string command, const RunFlags& flags, std::optional<double> seconds = std::nullopt);

  const Limits& limits() const { return limits_; }
  int jobs() const { return jobs_; }
  const Checker& checker() const { return checker_; }
  const std::vector<KnownIssue>& known() const { return known_; }

  // Takes the output folder, and returns the results that the same command left there. Throws
  // InputError if another command did.
  std::optional<Results> Open(const std::string& out);

  // Runs `work` on a campaign that adds to `results`, and saves the outcome even if `work` throws.
  Results Conduct(std::span<const Target> targets, Results results, Sitting sitting,
                  const std::function<void(Campaign&)>& work);

  // Says where the results are. Returns ExplainExitCode.
  int Conclude(const Results& results) const;

 private:
  std::string command_;
  Stopwatch clock_;
  Limits limits_;
  int jobs_;
  Checker checker_;
  std::vector<KnownIssue> known_;
  std::optional<RunFolder> folder_;
};

}  // namespace convfuzz

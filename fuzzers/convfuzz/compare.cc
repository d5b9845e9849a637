// `convfuzz compare`
#include <fmt/format.h>

#include <algorithm>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/results_file.h"
#include "harness/conform/changes.h"
#include "harness/system/error.h"
#include "reports/terminal.h"

namespace convfuzz {

int RunCompare(const std::string& old_run, const std::string& new_run) {
  const Results before = LoadResults(old_run);
  const Results after = LoadResults(new_run);
  const std::vector<Change> changes = FindChanges(before, after);
  fmt::print("{}", FormatChanges(changes));
  if (std::ranges::any_of(changes, IsRegression, &Change::kind)) return kExitNewFailure;
  if (!after.complete || after.HasHarnessErrors()) {
    throw HarnessError(new_run +
                       " is incomplete or has harness errors, so it may hide a regression");
  }
  if (const auto doubt = after.Doubt()) throw HarnessError(fmt::format("{}: {}", new_run, *doubt));
  return kExitClean;
}

}  // namespace convfuzz

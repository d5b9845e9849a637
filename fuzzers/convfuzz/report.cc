// `convfuzz report`
#include <fmt/format.h>

#include <set>

#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/results_file.h"
#include "harness/system/error.h"
#include "reports/terminal.h"

namespace convfuzz {

int RunReport(const std::vector<std::string>& runs, const std::string& out) {
  namespace fs = std::filesystem;
  std::set<fs::path> folders;
  std::vector<Results> loaded;
  for (const std::string& run : runs) {
    Results results = LoadResults(run);
    const fs::path path = fs::canonical(run);
    if (folders.insert(is_directory(path) ? path : path.parent_path()).second)
      loaded.push_back(std::move(results));
  }

  RunFolder folder(!out.empty()         ? out
                   : loaded.size() == 1 ? folders.begin()->string()
                                        : NewFolderName("report"));
  const bool in_place = loaded.size() == 1 && folders.contains(fs::canonical(folder.path()));
  if (folder.earlier() && !folder.earlier()->merged && !in_place) {
    throw InputError(fmt::format("{} holds a run; give another --out", out));
  }
  const Results merged = in_place ? loaded[0] : Merge(loaded);
  folder.Save(merged);
  folder.Publish(merged);
  fmt::print("{}{}", FormatSummary(merged), folder.Directions());
  return ExplainExitCode(merged);
}

}  // namespace convfuzz

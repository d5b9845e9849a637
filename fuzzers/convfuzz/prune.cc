// `convfuzz prune`
#include <fmt/format.h>

#include "fuzzers/convfuzz/run.h"
#include "harness/campaign/corpus.h"

namespace convfuzz {

int RunPrune(const std::string& folder) {
  const Pruned pruned = PruneCorpus(folder);
  ReportLeftOut(pruned.errors);
  fmt::print("Kept {} cases and removed {}.\n", pruned.kept, pruned.removed);
  return kExitClean;
}

}  // namespace convfuzz

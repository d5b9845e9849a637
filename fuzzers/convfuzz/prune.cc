// `convfuzz prune`
#include <fmt/format.h>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/corpus.h"

namespace convfuzz {

int RunPrune(const std::string& folder) {
  const Pruned pruned = PruneCorpus(folder);
  fmt::print("Kept {} cases and removed {}.\n", pruned.kept, pruned.removed);
  return kExitClean;
}

}  // namespace convfuzz

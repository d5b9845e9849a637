// `convfuzz traits`
#include "harness/case/traits.h"

#include <fmt/format.h>

#include "fuzzers/convfuzz/commands.h"
#include "harness/case/case_file.h"

namespace convfuzz {

int RunTraits(const std::string& path) {
  const TraitSet shown = path.empty() ? ~TraitSet() : TraitsOf(LoadCase(path));
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (shown[i])
      fmt::print("{:<30}{}{}\n", AllTraits()[i].name, AllTraits()[i].meaning,
                 AllFeatures()[i] ? " (a feature)" : "");
  }
  return kExitClean;
}

}  // namespace convfuzz

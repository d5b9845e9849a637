// Prints a new version of the conformance suite: `convfuzz-make-suite VERSION SUITES FOLDER...`.
// SUITES holds the earlier versions. The case files in the folders join the derived cases, named
// after their paths, unless an earlier version has that name.
#include <fmt/format.h>

#include <set>

#include "harness/case/case_file.h"
#include "harness/conform/derive.h"
#include "harness/conform/suite.h"

int main(int argc, char** argv) try {
  using namespace convfuzz;
  namespace fs = std::filesystem;
  if (argc < 3) throw std::invalid_argument("usage: convfuzz-make-suite VERSION SUITES FOLDER...");
  Suite suite{std::stoi(argv[1]), TraitNames(~TraitSet()), DeriveCases()};
  std::set<std::string> taken;
  for (const NamedCase& c : LoadSuite(argv[2], suite.version - 1).cases) taken.insert(c.name);
  for (const fs::path folder : std::span(argv + 3, argv + argc)) {
    for (const fs::path& file : std::set<fs::path>(fs::recursive_directory_iterator(folder), {})) {
      if (file.extension() != ".json") continue;
      Case c = LoadCase(file);
      c.found_on.reset();
      c.note.clear();
      suite.cases.push_back({relative(file, folder / "..").replace_extension(), std::move(c)});
    }
  }
  std::erase_if(suite.cases, [&](const NamedCase& c) { return taken.contains(c.name); });
  fmt::print("{}", FormatSuite(suite));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

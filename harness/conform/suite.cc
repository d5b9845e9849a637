#include "harness/conform/suite.h"

#include <algorithm>

#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"
#include "harness/conform/profiles.h"
#include "harness/format/json.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

Suite ParseSuite(std::string_view text) {
  const Json json = ParseJson(text);
  const Field root(json);
  return {static_cast<int>(root["convfuzz_suite"].Integer()), root["traits"].List(&Field::Text),
          root["cases"].List(ReadNamedCase)};
}

}  // namespace

Suite LoadSuite(const std::filesystem::path& folder, int version) {
  Suite suite =
      ParseFile(folder / fmt::format("suite-{}.json", version), kMaxCaseBytes, ParseSuite);
  if (version == 1) return suite;
  std::ranges::move(LoadSuite(folder, version - 1).cases, std::back_inserter(suite.cases));
  for (NamedCase& c : suite.cases) c.profile = ProfileOf(TraitsOf(c.spelled));
  return suite;
}

std::string FormatSuite(const Suite& suite) {
  std::vector<std::string> lines;
  lines.reserve(suite.cases.size());
  for (const NamedCase& c : suite.cases) lines.push_back(Dump(NamedCaseToJson(c)));
  return fmt::format("{{\"convfuzz_suite\":{},\n\"traits\":{},\n\"cases\":[\n{}\n]}}\n",
                     suite.version, Dump(suite.traits), fmt::join(lines, ",\n"));
}

}  // namespace convfuzz

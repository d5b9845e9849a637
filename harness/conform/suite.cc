#include "harness/conform/suite.h"

#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"
#include "harness/format/json.h"
#include "harness/system/files.h"

namespace convfuzz {

Suite LoadSuite(const std::filesystem::path& path) {
  return ParseFile(path, kMaxCaseBytes, [](std::string_view text) -> Suite {
    const Json json = ParseJson(text);
    const Field root(json);
    return {static_cast<int>(root["convfuzz_suite"].Integer()), root["traits"].List(&Field::Text),
            root["cases"].List(ReadNamedCase)};
  });
}

std::string FormatSuite(const Suite& suite) {
  std::vector<std::string> lines;
  lines.reserve(suite.cases.size());
  for (const NamedCase& c : suite.cases) lines.push_back(Dump(NamedCaseToJson(c)));
  return fmt::format("{{\"convfuzz_suite\":{},\n\"traits\":{},\n\"cases\":[\n{}\n]}}\n",
                     suite.version, Dump(suite.traits), fmt::join(lines, ",\n"));
}

}  // namespace convfuzz

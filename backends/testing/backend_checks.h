// What the tests of every native backend ask of its real library. These add to the running test's
// failures. A case is a case file's text.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuzzers/testing/test_rig.h"

namespace convfuzz {

using CaseTexts = std::initializer_list<std::string_view>;

// On each of the worker's variants.
void ExpectPass(TestWorker& worker, CaseTexts cases);
void ExpectUnsupported(TestWorker& worker, std::string_view c, std::string_view reason);

// On the worker's first variant. The first two skip the test if there is no shared data.
void ExpectModelLayersPass(TestWorker& worker);
void ExpectSharedCasesAreJudged(TestWorker& worker);
void ExpectExportedProgramsPass(TestWorker& worker, CaseTexts cases);

// The text of a file under the shared `cases` folder, as in "measured/name.json". Unset if there is
// no such folder, as in a lone clone.
std::optional<std::string> SharedCase(std::string_view path);

// A case in corpus/regressions.
struct Regression {
  std::string name;
  std::string text;
  std::string options;
  std::string implementation;
};

// Those in one backend's folder whose variant this machine has.
std::vector<Regression> LoadRegressions(std::string_view backend);

}  // namespace convfuzz

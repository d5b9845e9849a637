#include "backends/testing/backend_checks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "fuzzers/testing/shared_data.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/import/import.h"
#include "harness/system/files.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSharedCases = CONVFUZZ_SHARED_DIR "/cases";
constexpr std::string_view kSharedModels = CONVFUZZ_SHARED_DIR "/data/onnx-models";

std::vector<fs::path> FilesIn(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  EXPECT_FALSE(files.empty()) << folder;
  return files;
}

Outcome ExpectVerdict(TestWorker& worker, const Variant& variant, const Case& c, Verdict verdict) {
  Outcome outcome = Checker().CheckOne(c, variant, worker.runner());
  EXPECT_EQ(Name(outcome.verdict), Name(verdict))
      << FormatCase(c) << "\non " << variant.options << ", " << outcome.path.name << ": "
      << outcome.reason;
  return outcome;
}

}  // namespace

void ExpectPass(TestWorker& worker, CaseTexts cases) {
  for (const Variant& variant : worker.variants()) {
    for (const std::string_view c : cases) {
      const Case parsed = ParseCase(c);
      ExpectVerdict(worker, variant, parsed,
                    IsPossible(Resolve(parsed)) ? Verdict::kPass : Verdict::kRejected);
    }
  }
}

void ExpectUnsupported(TestWorker& worker, std::string_view c, std::string_view reason) {
  for (const Variant& variant : worker.variants()) {
    const Outcome outcome = ExpectVerdict(worker, variant, ParseCase(c), Verdict::kUnsupported);
    EXPECT_TRUE(outcome.reason.contains(reason)) << c << "\n" << outcome.reason;
  }
}

void ExpectModelLayersPass(TestWorker& worker) {
  CONVFUZZ_NEED_SHARED(fs::exists(kSharedModels));
  std::vector<Case> seen;
  for (const fs::path& model : FilesIn(kSharedModels, ".onnx")) {
    const Imported imported = ImportFile(model, {});
    EXPECT_FALSE(imported.layers.empty()) << model;
    for (const Layer& layer : imported.layers) {
      ASSERT_TRUE(layer.conv) << model << ", " << layer.place << ": " << layer.conv.error();
      if (std::ranges::count(seen, *layer.conv) > 0) continue;
      ExpectVerdict(worker, worker.variants()[0], seen.emplace_back(*layer.conv), Verdict::kPass);
    }
  }
}

void ExpectSharedCasesAreJudged(TestWorker& worker) {
  CONVFUZZ_NEED_SHARED(fs::exists(kSharedCases));
  for (const fs::path& path : FilesIn(kSharedCases, ".json")) {
    const Outcome outcome = worker.Check(ReadFile(path, kMaxCaseBytes));
    EXPECT_NE(outcome.verdict, Verdict::kHarnessError) << path << ": " << outcome.reason;
  }
}

void ExpectExportedProgramsPass(TestWorker& worker, CaseTexts cases) {
  for (const std::string_view c : cases) {
    const ShellResult result = worker.RunExported(c);
    // A program that the library declines exits 0 too.
    EXPECT_TRUE(result.code == 0 && result.output.ends_with("ok\n")) << c << "\n" << result.output;
  }
}

std::optional<std::string> SharedCase(std::string_view path) {
  if (!fs::exists(kSharedCases)) return std::nullopt;
  return ReadFile(fs::path(kSharedCases) / path, kMaxCaseBytes);
}

std::vector<Regression> LoadRegressions(std::string_view backend) {
  const TestWorker worker(backend);
  std::vector<Regression> regressions;
  for (const fs::path& path :
       FilesIn(fs::path(CONVFUZZ_SOURCE_DIR "/corpus/regressions") / backend, ".json")) {
    const FoundOn found_on = LoadCase(path).found_on.value();
    EXPECT_EQ(found_on.backend, backend) << path;
    if (SelectVariants(worker.target().description, Options(found_on.options)).empty()) continue;
    regressions.push_back(
        {path.stem(), ReadFile(path, kMaxCaseBytes), found_on.options, found_on.implementation});
  }
  return regressions;
}

}  // namespace convfuzz

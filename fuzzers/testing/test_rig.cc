#include "fuzzers/testing/test_rig.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/check/program_for.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/worker/selection.h"

namespace convfuzz {

TestWorker::TestWorker(std::string_view name, std::string_view options)
    : target_(std::make_unique<Target>()) {
  target_->command = {{fmt::format("{}/convfuzz-worker-{}", CONVFUZZ_BIN_DIR, name)}};
  Description& description = target_->description;
  description = Describe(target_->command, options, {});
  if (!description.unavailable.empty()) throw HarnessError(description.unavailable);
  description.variants = SelectVariants(description, Options(options));
  if (description.variants.empty()) throw HarnessError(fmt::format("no variant {}", options));
  runner_ = std::make_unique<WorkerRunner>(*target_, Limits{});
}

Outcome TestWorker::Check(std::string_view case_text) {
  return Checker().CheckOne(ParseCase(case_text), variants()[0], *runner_);
}

Evidence TestWorker::Examine(std::string_view case_text) {
  return Checker().Examine(ParseCase(case_text), variants()[0], *runner_);
}

ShellResult TestWorker::RunExported(std::string_view case_text) {
  const Evidence evidence = Examine(case_text);
  const Case c = evidence.outcome.failing.value_or(ParseCase(case_text));
  const Reproducer reproducer = ProgramFor(c, evidence, variants()[0], *runner_).value();
  const ScratchFolder folder;
  for (const auto& [name, content] : reproducer.files) WriteFile(folder.path() / name, content);
  return RunShell(folder.path(), reproducer.command);
}

ShellResult RunShell(const std::filesystem::path& folder, const std::string& line) {
  const ScratchFolder scratch;
  const std::filesystem::path log = scratch.path() / "output";
  const int status =
      std::system(fmt::format("cd '{}' && PATH='{}':$PATH && ({}\n) </dev/null >'{}' 2>&1",
                              folder.string(), CONVFUZZ_BIN_DIR, line, log.string())
                      .c_str());
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          ReadFile(log, size_t{1} << 28)};
}

}  // namespace convfuzz

#include "fuzzers/worker/worker_main.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/run/in_process.h"
#include "harness/system/error.h"
#include "harness/triage/comparison.h"
#include "harness/wire/crash_report.h"
#include "harness/wire/serve.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

int Replay(Backend& backend, const std::vector<std::string>& paths,
           const std::optional<std::string>& options) {
  ReportCrashes(-1);
  InProcessRunner runner(backend);
  const std::string name = backend.Describe(Options(options.value_or(""))).name;
  int code = 0;
  for (const std::string& path : paths) {
    const Case c = LoadCase(path);
    const bool found_here = c.found_on && c.found_on->backend == name;
    const Options wanted(options.value_or(found_here ? c.found_on->options : ""));
    const Description description = backend.Describe(wanted);
    if (!description.unavailable.empty()) throw HarnessError(description.unavailable);
    const std::vector<Variant> variants = SelectVariants(description, wanted);
    if (variants.empty()) throw HarnessError("this machine has no variant " + wanted.Text());
    const Evidence evidence = Checker().Examine(c, variants[0], runner);
    const Verdict verdict = evidence.outcome.verdict;
    fmt::print("{}: {} on {}\n{}", path, Name(verdict), variants[0].options,
               FormatEvidence(evidence, "  "));
    std::fflush(stdout);  // The next case may crash.
    code = std::max(code, verdict == Verdict::kHarnessError ? 3 : IsFailure(verdict) ? 1 : 0);
  }
  return code;
}

}  // namespace

int WorkerMain(int argc, char** argv, std::unique_ptr<Backend> (*make_backend)()) {
  if (argc == 1) return Serve(make_backend);
  CLI::App app("A convfuzz worker. With no arguments it speaks the worker protocol.");
  std::vector<std::string> paths;
  std::optional<std::string> options;
  app.add_option("--replay", paths, "Run these case files in order, in this process")->required();
  app.add_option("--options", options,
                 "The variant; by default the one that the case was found on");
  try {
    app.parse(argc, argv);
    return Replay(*make_backend(), paths, options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 3;
  }
}

}  // namespace convfuzz

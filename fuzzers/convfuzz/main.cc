// The command line: which subcommands there are, and what each takes.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/config.h"
#include "harness/conform/suite.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/triage/comparison.h"

namespace convfuzz {
namespace {

// Unlike the parser's own conversions, this takes no sign, hexadecimal, NaN or overflow.
template <typename T>
CLI::Validator Within(T low, T high) {
  const auto check = [=](std::string& text) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() ||
        !(value >= low && value <= high)) {
      return fmt::format("\"{}\" is not a number from {} to {}", text, low, high);
    }
    text = fmt::to_string(value);
    return std::string();
  };
  return CLI::Validator(check, "");
}

// Each use of the option takes one value, so that it cannot swallow the paths after it.
CLI::Option* AddRepeatable(CLI::App& command, const std::string& name,
                           std::vector<std::string>& values, const std::string& type,
                           const std::string& help) {
  return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

void AddWorkerFlags(CLI::App& command, RunFlags& flags) {
  Selection& selection = flags.selection;
  AddRepeatable(command, "--backend", selection.backends, "NAME[:OPTION=VALUE,...]",
                "A backend; a bare name means all its variants. Default: every native one");
  AddRepeatable(command, "--worker", selection.workers, "COMMAND",
                "A shell command that speaks the worker protocol");
  AddRepeatable(command, "--function", selection.functions, "FILE.py:NAME",
                "A Python function or module class, or the file of a KernelBench solution");
  AddRepeatable(command, "--function-option", selection.function_options, "KEY=VALUE",
                "What its signature does not say, as in dtypes=f16 or device=cuda");
  command.add_option("--python", selection.python, "The interpreter that has the frameworks")
      ->type_name("PATH");
  command
      .add_option("--timeout", flags.timeout,
                  "When a small case counts as a hang. Default: the worker's choice")
      ->type_name("SECONDS")
      ->transform(Within(kMinTimeout, kMaxTimeout));
  command
      .add_option("--memory", flags.memory_mib, "The most that a worker may hold. Default: 8192")
      ->type_name("MIB")
      ->transform(Within(kMinMemoryMib, kMaxMemoryMib));
  CLI::Option* config =
      command
          .add_option("--config", flags.config, "Default: convfuzz.toml, if this folder has one")
          ->type_name("FILE");
  command.add_flag("--no-config", flags.no_config, "Read no config")->excludes(config);
}

void AddKnown(CLI::App& command, RunFlags& flags) {
  AddRepeatable(command, "--known", flags.known, "FILE", "Known issues, which leave the run green");
}

void AddRunFlags(CLI::App& command, RunFlags& flags, const std::string& out_help) {
  AddWorkerFlags(command, flags);
  AddKnown(command, flags);
  command.add_option("--out", flags.out, out_help)->type_name("DIR");
}

void AddJobs(CLI::App& command, RunFlags& flags) {
  command.add_option("--jobs", flags.jobs, "How many cases run at once. Default: the cores")
      ->type_name("N")
      ->transform(Within(1, kMaxJobs));
}

void AddShard(CLI::App& command, std::string& shard) {
  command.add_option("--shard", shard, "Be part I of N, counting from 1")->type_name("I/N");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "convfuzz " CONVFUZZ_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Exit codes: 0 nothing failed, or only known issues; 1 a new failure;\n"
        "2 bad usage or input; 3 convfuzz could not do its job.");
    AddListings();
    AddFuzz();
    AddReplays();
    AddConformance();
    AddModelCheck();
    AddFileCommands();
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kExitClean : kExitBadInput;
    }
    return code_;
  }

 private:
  CLI::App& Add(const std::string& name, const std::string& help, const std::function<int()>& run) {
    return *app_.add_subcommand(name, help)->callback([this, run] { code_ = run(); });
  }

  // For a subcommand that starts workers.
  CLI::App& Add(const std::string& name, const std::string& help, RunFlags& flags,
                const std::function<int()>& run) {
    return Add(name, help, [&flags, run] {
      Configure(flags);
      return run();
    });
  }

  void AddListings() {
    CLI::App& backends =
        Add("backends", "List the backends, their variants, and why any is missing", run_,
            [this] { return check_ ? RunCheckAdapters(run_) : RunBackends(run_.selection); });
    AddWorkerFlags(backends, run_);
    AddKnown(backends, run_);
    backends.add_flag("--check", check_, "Test the adapters, and name what they get wrong");
    Add("traits", "List the traits, or those of one case", [this] {
      return RunTraits(path_);
    }).add_option("CASE", path_, "A case file");
  }

  void AddSearchFlags(CLI::App& fuzz) {
    fuzz.add_option("--time", fuzz_.seconds,
                    "Bounds the whole command. Default: 60, without --cases")
        ->type_name("SECONDS")
        ->transform(Within(0.01, 1e9));
    fuzz.add_option("--cases", fuzz_.cases, "Stop after this many cases on each backend")
        ->type_name("N")
        ->transform(Within<int64_t>(1, INT64_MAX));
    fuzz.add_option("--seed", fuzz_.seed, "Default: a random one, which is printed")
        ->type_name("N")
        ->transform(Within<uint64_t>(0, UINT64_MAX));
    AddJobs(fuzz, fuzz_.run);
    AddRepeatable(fuzz, "--only", fuzz_.only, "TRAIT,...",
                  "Only cases with all of these; !TRAIT negates");
    AddRepeatable(fuzz, "--skip", fuzz_.skip, "TRAIT,...", "No case with all of these");
    fuzz.add_option("--max-findings", fuzz_.max_findings,
                    "Stop once this many new findings are triaged")
        ->type_name("N")
        ->transform(Within<int64_t>(1, INT64_MAX));
    AddRepeatable(fuzz, "--until", fuzz_.until, "TRAIT,...[,kind=VERDICT]",
                  "Stop at a finding whose minimal case has these; does not aim the search");
    fuzz.add_flag("--no-triage", fuzz_.no_triage,
                  "Save failures as they are; a resumed run triages them");
    fuzz.add_flag("--no-survey", fuzz_.no_survey,
                  "Explain a finding sooner, but too narrowly to accept it");
  }

  void AddFuzz() {
    CLI::App& fuzz = Add("fuzz", "Search for failures, then minimize and explain them", fuzz_.run,
                         [this] { return RunFuzz(fuzz_); });
    AddRunFlags(fuzz, fuzz_.run, "Where results go; a run there is resumed. Default: a new folder");
    AddSearchFlags(fuzz);
    AddShard(fuzz, fuzz_.shard);
    AddRepeatable(fuzz, "--replay", fuzz_.replay, "DIR",
                  "First replay the findings of an earlier run, and cases that it executed");
    CLI::Option* corpus =
        fuzz.add_option("--corpus", fuzz_.corpus,
                        "Start from the cases here, and add those that reach something new")
            ->type_name("DIR");
    fuzz.add_flag("--unguided", fuzz_.unguided, "Generate blindly, with no feedback or steering")
        ->excludes(corpus);
    // For `ci/bench guidance`, and not in the manual.
    fuzz.add_option("--without", fuzz_.without)->group("");

    CLI::App& nightly =
        Add("nightly", "Run a night: replay, fuzz, report, and say what has changed", fuzz_.run,
            [this] { return RunNightly(paths_, fuzz_); });
    nightly
        .add_option("STATE", paths_,
                    "The folder that lasts from night to night. For a fleet, "
                    "`shard I/N STATE` on each machine, and then `merge STATE`")
        ->required();
    AddWorkerFlags(nightly, fuzz_.run);
    AddKnown(nightly, fuzz_.run);
    AddSearchFlags(nightly);

    Add("prune", "Remove from a corpus the cases that others cover",
        [this] { return RunPrune(path_); })
        .add_option("DIR", path_, "A folder that `fuzz --corpus` has written to")
        ->required();
  }

  void AddReplays() {
    CLI::App& repro = Add("repro", "Replay case files, crash files, findings or folders of them",
                          repro_.run, [this] { return RunRepro(repro_); });
    repro.add_option("PATH", repro_.paths, "Without --backend, each runs where it was found")
        ->required();
    AddRunFlags(repro, repro_.run, "Also write results here");
    AddJobs(repro, repro_.run);
    repro.add_flag("--debug", repro_.debug, "Print the command that replays it under gdb");

    CLI::App& minimize = Add("minimize", "Shrink and explain one failure", run_,
                             [this] { return RunMinimize(run_, path_); });
    minimize.add_option("PATH", path_, "A case file, a crash file or a finding")->required();
    AddRunFlags(minimize, run_, "Where the finding goes. Default: a new folder");
  }

  void AddConformance() {
    CLI::App& conform = Add("conform", "Run the fixed conformance suite", conform_.run,
                            [this] { return RunConform(conform_); });
    conform.add_option("PATH", conform_.paths,
                       "Your own case files, or folders of them, to run too");
    AddRunFlags(conform, conform_.run, "Where results go. Default: a new folder");
    conform
        .add_option("--level", conform_.level,
                    "The whole suite, a part of each profile, or only your own cases")
        ->check(CLI::IsMember({"full", "quick", "none"}))
        ->capture_default_str();
    conform_.suite = kLatestSuite;
    conform.add_option("--suite", conform_.suite, "The suite's version")
        ->type_name("N")
        ->capture_default_str()
        ->transform(Within(1, kLatestSuite));
    conform
        .add_option("--profile", conform_.profiles,
                    "Only the profiles that match, as in f32/2d or 'qint8/*'; may be repeated")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    conform
        .add_option("--supported", conform_.supported,
                    "Cases that must stay supported, as in a run's passed.txt")
        ->type_name("FILE");
    AddJobs(conform, conform_.run);
    AddShard(conform, conform_.shard);
    conform.add_flag("--no-triage", conform_.no_triage, "Give the verdicts, and minimize nothing");

    CLI::App& compare = Add("compare", "Say what broke and what was fixed between two runs",
                            [this] { return RunCompare(path_, new_run_); });
    compare.add_option("OLD", path_, "A run's folder, or its results.json")->required();
    compare.add_option("NEW", new_run_, "The same; a regression in it exits 1")->required();
  }

  void AddModelCheck() {
    CLI::App& check = Add("check", "Check each convolution of a model, on its own weights",
                          model_.run, [this] { return RunCheckModel(model_); });
    check.add_option("MODEL", model_.model, "An ONNX file")->required();
    AddRepeatable(check, "--input", model_.inputs, "NAME=FILE.npy",
                  "An input of the model. Default: seeded values");
    AddRepeatable(check, "--dim", model_.dims, "NAME=N", "Sizes a dynamic axis of a seeded input");
    AddRunFlags(check, model_.run, "Where results go. Default: a new folder");
    check.get_option("--backend")
        ->description("A backend; a bare name means all its variants. Default: ONNX Runtime");
    AddJobs(check, model_.run);
  }

  void AddFileCommands() {
    CLI::App& accept = Add("accept", "Add a run's new findings to a known-issue file",
                           [this] { return RunAccept(accept_); });
    accept.add_option("DIR", accept_.run, "The run")->required();
    accept.add_option("--known", accept_.known, "The file, which is made if need be")
        ->type_name("FILE")
        ->required();
    AddRepeatable(accept, "--id", accept_.ids, "ID", "Only this finding");
    accept.add_flag("--pin-versions", accept_.pin_versions, "Accept them on these versions alone");

    CLI::App& report = Add("report", "Merge runs and write the reports",
                           [this] { return RunReport(paths_, run_.out); });
    report.add_option("DIR", paths_, "The runs, such as the shards of one")->required();
    report.add_option("--out", run_.out, "Default: the run's own folder, or a new one for several")
        ->type_name("DIR");

    CLI::App& import =
        Add("import", "Write the convolutions of an ONNX model, a benchdnn list or a oneDNN log",
            [this] { return RunImport(import_); });
    import
        .add_option("FILE", import_.file, "A model if its name ends in .onnx, else a list or a log")
        ->required();
    import.add_option("--out", import_.out, "Where the case files go")
        ->type_name("DIR")
        ->required();
    import.add_option("--batch", import_.batch, "Replaces the batch of every layer")
        ->type_name("N")
        ->transform(Within<int64_t>(0, INT64_MAX));
    AddRepeatable(import, "--dim", import_.dims, "NAME=N", "Sizes a dynamic dimension of a model");
    import.add_option("--op", import_.op, "What a list's descriptors are, until it names a driver")
        ->check(CLI::IsMember({"conv", "conv_transpose"}));
    import.add_flag("--bare", import_.bare, "Drop oneDNN's direction, layouts and attributes");

    Add("reference", "Print the checker's answer to a case", [this] { return RunReference(path_); })
        .add_option("FILE", path_, "A case file")
        ->required();
  }

  CLI::App app_{"A differential fuzzer and conformance harness for convolutions.", "convfuzz"};
  int code_ = kExitClean;
  bool check_ = false;
  std::string path_;
  std::vector<std::string> paths_;
  RunFlags run_;
  FuzzFlags fuzz_;
  ConformFlags conform_;
  std::string new_run_;
  ReproFlags repro_;
  CheckFlags model_;
  AcceptFlags accept_;
  ImportFlags import_;
};

}  // namespace
}  // namespace convfuzz

int main(int argc, char** argv) {
  using namespace convfuzz;
  try {
    const int code = CommandLine().Run(argc, argv);
    if (std::fflush(stdout) != 0) throw HarnessError("cannot write to standard output");
    return code;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    const bool stopped = dynamic_cast<const Interrupted*>(&error) != nullptr;
    std::fprintf(stderr, "convfuzz: %s\n",
                 stopped ? "stopped before any case ran" : Printable(error.what(), "  ").c_str());
    return dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitHarness;
  }
}

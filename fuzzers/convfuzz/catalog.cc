#include "fuzzers/convfuzz/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "harness/format/json.h"
#include "harness/format/printable.h"
#include "harness/process/fork_server.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/system/stopwatch.h"
#include "harness/triage/finding.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWorkerPrefix = "convfuzz-worker-";
// It tests convfuzz rather than a library, so it runs only when it is named.
constexpr std::string_view kPlanted = "planted";

struct Native {
  std::string_view name;
  std::string_view remedy;
};
constexpr std::array<Native, 5> kNatives = {{
    {"xnnpack", "build convfuzz from source with libxnnpack-dev and libpthreadpool-dev installed"},
    {"xnnpack-2026", "build convfuzz with `ci/build --xnnpack`, which compiles a current XNNPACK"},
    {"onednn", "build convfuzz from source with libdnnl-dev installed"},
    {"onednn3", "build convfuzz with `ci/build --all`, which takes oneDNN 3 from conda-forge"},
    {"vulkan", "build convfuzz from source with libvulkan-dev and glslc installed"},
}};

fs::path BinFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path ShareFolder() { return BinFolder().parent_path() / "share/convfuzz"; }

// `arguments` are those of the interpreter.
Command PythonCommand(const std::string& python, std::vector<std::string> arguments) {
  std::string path = ShareFolder() / "python";
  if (const char* more = std::getenv("PYTHONPATH"); more != nullptr && *more != '\0') {
    path += fmt::format(":{}", more);
  }
  arguments.insert(arguments.begin(), python);
  return {std::move(arguments), {"PYTHONPATH=" + path}};
}

Command PythonWorker(const std::string& python, std::vector<std::string> arguments,
                     const Limits& limits) {
  Command command = PythonCommand(python, std::move(arguments));
  Command server = command;
  server.arguments.emplace_back("--fork");
  command.fork_server = std::make_shared<ForkServer>(server, limits);
  return command;
}

Target Ask(Target target, const std::string& options, const Limits& limits) {
  Description& description = target.description;
  const Options wanted(options);
  try {
    const Stopwatch starting;
    description = Describe(target.command, options, limits);
    target.costs->AddStart(starting.Seconds());
  } catch (const HarnessError& error) {
    description.unavailable = error.what();
  }
  if (!description.unavailable.empty()) return target;
  description.variants = SelectVariants(description, wanted);
  if (description.variants.empty()) {
    description.unavailable = fmt::format(
        "it has no variant \"{}\" on this machine; `convfuzz backends` lists those it has",
        options);
  }
  return target;
}

// One backend named twice is one target. Two workers that give the same name are two.
void Add(std::vector<Target>& targets, Target target) {
  if (!target.description.unavailable.empty()) {
    throw HarnessError(
        fmt::format("{} cannot run: {}", target.name(), target.description.unavailable));
  }
  const std::string name = target.name();
  for (int copy = 2;; ++copy) {
    const auto same = std::ranges::find(targets, target.name(), &Target::name);
    if (same == targets.end()) return targets.push_back(std::move(target));
    if (same->command.arguments == target.command.arguments) {
      std::vector<Variant>& variants = same->description.variants;
      for (const Variant& variant : target.description.variants) {
        if (std::ranges::count(variants, variant.options, &Variant::options) == 0)
          variants.push_back(variant);
      }
      return;
    }
    target.description.name = fmt::format("{}-{}", name, copy);
  }
}

// Ours, whether installed or not, and any other `convfuzz-worker-NAME` beside this program.
std::vector<std::string> NativeBackends() {
  std::set<std::string> others;
  for (const fs::directory_entry& entry : fs::directory_iterator(BinFolder())) {
    const std::string file = entry.path().filename();
    if (file.starts_with(kWorkerPrefix)) others.insert(file.substr(kWorkerPrefix.size()));
  }
  std::vector<std::string> names;
  for (const Native& native : kNatives) others.erase(names.emplace_back(native.name));
  names.insert(names.end(), others.begin(), others.end());
  return names;
}

// The Python worker reads the same index.
std::vector<std::string> FrameworkBackends() {
  const fs::path index = ShareFolder() / "python/convfuzz/frameworks.json";
  const Json frameworks = ParseFile(index, 1 << 16, ParseJson);
  std::vector<std::string> names;
  for (const auto& [name, unused] : frameworks.items()) names.push_back(name);
  return names;
}

}  // namespace

fs::path SuiteFolder() { return ShareFolder() / "conformance"; }

std::vector<std::string> AllBackends(const Selection& selection) {
  std::vector<std::string> names = NativeBackends();
  std::ranges::copy(FrameworkBackends(), std::back_inserter(names));
  for (const auto& [name, command] : selection.named) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Target ProbeBackend(const std::string& spec, const Selection& selection, const Limits& limits) {
  const size_t colon = spec.find(':');
  const std::string name = spec.substr(0, colon);
  const std::string options = colon == std::string::npos ? "" : spec.substr(colon + 1);
  if (const auto named = selection.named.find(name); named != selection.named.end()) {
    Target target = Ask({Command::Shell(named->second), {name}, named->second}, options, limits);
    // So that `repro` finds it again, and tells it from the same library on this machine.
    target.description.name = name;
    return target;
  }
  if (std::ranges::count(FrameworkBackends(), name) > 0) {
    return Ask({PythonWorker(selection.python, {"-m", "convfuzz.worker", name}, limits), {name}},
               options, limits);
  }
  if (std::ranges::count(NativeBackends(), name) == 0) {
    throw InputError(fmt::format("there is no backend \"{}\"; choose from {}, or give --worker",
                                 name, fmt::join(AllBackends(selection), ", ")));
  }
  const fs::path worker = BinFolder() / fmt::format("{}{}", kWorkerPrefix, name);
  const auto* const native = std::ranges::find(kNatives, name, &Native::name);
  if (native != kNatives.end() && !exists(worker)) {
    return {{}, {.name = name, .unavailable = fmt::format("it is not built; {}", native->remedy)}};
  }
  return Ask({{{worker}}, {name}, ShellQuoted(worker)}, options, limits);
}

std::vector<Target> OpenTargets(const Selection& selection, const Limits& limits) {
  std::vector<Target> targets;
  for (const std::string& spec : selection.empty() ? selection.usual : selection.backends) {
    Add(targets, ProbeBackend(spec, selection, limits));
  }
  for (const std::string& line : selection.workers) {
    Add(targets, Ask({Command::Shell(line), {ShellQuoted(line)}, line}, "", limits));
  }
  for (const std::string& function : selection.functions) {
    std::vector<std::string> arguments = {"-m", "convfuzz.function", function};
    for (const std::string& option : selection.function_options) arguments.push_back("--" + option);
    Add(targets, Ask({PythonWorker(selection.python, std::move(arguments), limits), {function}}, "",
                     limits));
  }
  if (!targets.empty()) return targets;
  for (const std::string& name : NativeBackends()) {
    if (name == kPlanted) continue;
    Target target = ProbeBackend(name, selection, limits);
    if (target.description.unavailable.empty()) {
      Add(targets, std::move(target));
    } else if (!target.command.arguments.empty()) {
      fmt::print(stderr, "Leaving out {}: {}\n", name,
                 Printable(target.description.unavailable, "  "));
    }
  }
  if (targets.empty())
    throw HarnessError(
        "no native backend can run here; give --backend, which `convfuzz backends` lists");
  return targets;
}

Command ModelCommand(const Selection& selection) {
  return PythonCommand(selection.python, {"-m", "convfuzz.model"});
}

std::string ShellQuoted(const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=,.:/").contains(static_cast<char>(c));
  });
  if (plain) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + '\'';
}

}  // namespace convfuzz

#include "fuzzers/convfuzz/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "harness/case/error.h"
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
constexpr std::array<Native, 4> kNatives = {{
    {"xnnpack", "install libxnnpack-dev and libpthreadpool-dev, and build again"},
    {"onednn", "install libdnnl-dev, and build again"},
    {"onednn3", "run `ci/build --all`, which takes oneDNN 3 from conda-forge"},
    {"vulkan", "install libvulkan-dev and glslc, and build again"},
}};

fs::path BinFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

Command FrameworkCommand(const std::string& name, const std::string& python) {
  std::string path = ShareFolder() / "python";
  if (const char* more = std::getenv("PYTHONPATH"); more != nullptr && *more != '\0') {
    path += fmt::format(":{}", more);
  }
  return {{python, "-m", "convfuzz.worker", name}, {"PYTHONPATH=" + path}};
}

Target Ask(Target target, const std::string& options, const Limits& limits) {
  Description& description = target.description;
  const Options wanted(options);
  try {
    description = Describe(target.command, options, limits);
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

}  // namespace

fs::path ShareFolder() { return BinFolder().parent_path() / "share/convfuzz"; }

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

std::vector<std::string> FrameworkBackends() {
  return {"pytorch", "executorch", "onnxruntime", "litert", "ncnn"};
}

Target ProbeBackend(const std::string& spec, const std::string& python, const Limits& limits) {
  const size_t colon = spec.find(':');
  const std::string name = spec.substr(0, colon);
  const std::string options = colon == std::string::npos ? "" : spec.substr(colon + 1);
  if (std::ranges::count(FrameworkBackends(), name) > 0) {
    return Ask({FrameworkCommand(name, python), {name}}, options, limits);
  }
  if (std::ranges::count(NativeBackends(), name) == 0) {
    throw InputError(fmt::format("there is no backend \"{}\"; choose from {}, {}, or give --worker",
                                 name, fmt::join(NativeBackends(), ", "),
                                 fmt::join(FrameworkBackends(), ", ")));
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
  for (const std::string& spec : selection.backends) {
    Add(targets, ProbeBackend(spec, selection.python, limits));
  }
  for (const std::string& line : selection.workers) {
    Add(targets, Ask({Command::Shell(line), {ShellQuoted(line)}, line}, "", limits));
  }
  if (!selection.empty()) return targets;
  for (const std::string& name : NativeBackends()) {
    if (name == kPlanted) continue;
    Target target = ProbeBackend(name, selection.python, limits);
    if (target.description.unavailable.empty()) {
      Add(targets, std::move(target));
    } else if (!target.command.arguments.empty()) {
      fmt::print(stderr, "Leaving out {}: {}\n", name,
                 Printable(target.description.unavailable, "  "));
    }
  }
  if (targets.empty()) throw HarnessError("no backend can run here; `convfuzz backends` says why");
  return targets;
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

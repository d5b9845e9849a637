// `convfuzz backends`
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>

#include "fuzzers/convfuzz/catalog.h"
#include "harness/format/printable.h"
#include "harness/triage/comparison.h"

namespace convfuzz {
namespace {

void Print(const Description& backend) {
  std::string text = backend.name;
  if (!backend.unavailable.empty()) {
    text += " is missing: " + backend.unavailable;
  } else {
    text += ' ' + backend.version;
    if (!backend.device.empty()) text += " on " + backend.device;
    for (const Variant& variant : backend.variants) {
      if (!variant.options.empty()) text += '\n' + variant.options;
    }
    if (!backend.settings.empty())
      text += fmt::format("\nsettings: {}", fmt::join(backend.settings, ", "));
  }
  fmt::print("{}\n", Printable(text, "    "));
}

}  // namespace

int RunBackends(const Selection& selection) {
  if (!selection.empty()) {
    for (const Target& target : OpenTargets(selection, {})) Print(target.description);
    return kExitClean;
  }
  // Each framework takes seconds to import.
  std::vector<std::future<Target>> answers;
  for (const std::string& name : AllBackends(selection)) {
    answers.push_back(std::async(std::launch::async, ProbeBackend, name, selection, Limits{}));
  }
  for (auto& answer : answers) Print(answer.get().description);
  return kExitClean;
}

}  // namespace convfuzz

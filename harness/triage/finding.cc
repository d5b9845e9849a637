#include "harness/triage/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "harness/case/case_file.h"
#include "harness/generate/feedback.h"

namespace convfuzz {
Failure Failure::Of(const Outcome& outcome, const Variant& variant) {
  return {
      outcome.failing.value(), variant,    Signature::Of(outcome), outcome.path.name, outcome.stage,
      outcome.reason,          outcome.log};
}

Finding Finding::Untriaged(const Failure& failure, const Description& backend) {
  Finding finding{.backend = backend.name,
                  .version = backend.version,
                  .variant = failure.variant.options,
                  .signature = failure.signature,
                  .kinds = {failure.signature.kind},
                  .families = {failure.signature.family},
                  .implementation = failure.implementation,
                  .stage = failure.stage,
                  .reason = failure.reason,
                  .original = failure.spelled,
                  .log = failure.log,
                  .variants = {failure.variant.options},
                  .found_after_seconds = failure.seconds};
  finding.original.found_on = {backend.name, finding.variant, backend.version,
                               finding.implementation};
  finding.minimal = finding.original;
  finding.id = MakeId(finding);
  return finding;
}

std::string ClueOf(const Finding& finding) {
  if (finding.signature.kind == Verdict::kMemory) return Symptom(finding.reason);
  if (finding.signature.kind != Verdict::kCrash) return finding.instead;
  // A failed assertion, or else the innermost frame in a library other than libc.
  std::istringstream log(finding.log);
  for (std::string line; std::getline(log, line);) {
    if (line.contains(": Assertion ")) return line.substr(line.find(": Assertion ") + 2);
    if (!line.contains(".so") || !line.contains(")[0x") || line.contains("/libc.so")) continue;
    line.resize(line.rfind('['));
    return line.substr(line.rfind('/') + 1);
  }
  return "";
}

std::string MakeId(const Finding& finding) {
  const Signature& signature = finding.signature;
  const std::string cause = finding.HasTrigger()
                                ? fmt::to_string(fmt::join(TraitNames(finding.trigger.traits), ","))
                                : FormatCase(finding.original);
  const uint64_t hash =
      HashText(fmt::format("{}|{}|{}|{}|{}", Name(signature.kind), signature.family,
                           signature.symptom, finding.triaged, cause));
  return fmt::format("{}-{:08x}", finding.backend, hash >> 32);
}

}  // namespace convfuzz

#include "harness/triage/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/case/case_file.h"
#include "harness/generate/feedback.h"

namespace convfuzz {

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
                  .minimal = failure.spelled,
                  .log = failure.log,
                  .variants = {failure.variant.options},
                  .found_after_seconds = failure.seconds,
                  .hardware = backend.Hardware(),
                  .from_model = failure.spelled.tensors.from_model};
  finding.minimal.found_on = {backend.name, finding.variant, backend.version,
                              finding.implementation};
  finding.original = WithoutModel(finding.minimal);
  finding.id = MakeId(finding);
  return finding;
}

Facet Finding::BareFacet() const {
  Facet facet{{signature.kind}, {signature.family}, signature.symptom, {}, minimal};
  if (IsDeath(signature.kind)) facet.deaths = {DeathOf(signature.kind, reason, log)};
  if (signature.kind == Verdict::kCrash) facet.clue = CrashFrame(log);
  return facet;
}

std::string MakeId(const Finding& finding) {
  const Signature& signature = finding.signature;
  const std::string cause = finding.HasTrigger()
                                ? fmt::to_string(fmt::join(finding.trigger.condition.Terms(), ","))
                                : FormatCase(finding.original);
  const uint64_t hash =
      HashText(fmt::format("{}|{}|{}|{}|{}", Name(signature.kind), signature.family,
                           signature.symptom, finding.triaged, cause));
  return fmt::format("{}-{:08x}", finding.backend, hash >> 32);
}

}  // namespace convfuzz

#include "harness/triage/harm.h"

#include "harness/triage/ordinary.h"

namespace convfuzz {

Harm HarmOf(const Finding& finding) {
  const Case& shown = finding.ordinary.value_or(finding.minimal);
  if (!finding.from_model && finding.signature != kLostSupport && !IsPlausible(shown))
    return finding.ordinary ? Harm::kDegenerate : Harm::kUnranked;
  const Verdict kind = finding.signature.kind;
  // An abort or a division by zero is the library's own alarm. A bad address may as well be good.
  const bool strays = kind == Verdict::kCrash && (finding.reason.contains("Segmentation fault") ||
                                                  finding.reason.contains("Bus error"));
  return IsWrongOutput(kind) || kind == Verdict::kMemory || strays ? Harm::kSilent : Harm::kLoud;
}

}  // namespace convfuzz

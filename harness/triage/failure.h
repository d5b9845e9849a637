// A failure as the search meets it.
#pragma once

#include <string>
#include <vector>

#include "harness/case/traits.h"
#include "harness/check/checker.h"

namespace convfuzz {

// What must stay the same while a failure is shrunk, for it to be the same failure.
struct Signature {
  Verdict kind = Verdict::kPass;
  std::string family;
  std::string symptom;  // Of a refusal: its message without the numbers.

  static Signature Of(const Outcome& outcome);
  auto operator<=>(const Signature&) const = default;
};

// The words of a message's first line that do not depend on the case: none with a digit, and none
// in square brackets.
std::string Symptom(std::string_view message);

// Whether one cause could give both. What a stray address does depends on what happens to lie
// there.
bool MayShareCause(Verdict a, Verdict b);

// The buffer that was overrun, the assertion that failed, or else the signal: what a rebuild of the
// library leaves as it is. Empty unless IsDeath.
std::string DeathOf(Verdict kind, const std::string& reason, const std::string& log);

// The innermost frame in a library other than libc, which only one build has. May be empty.
std::string CrashFrame(const std::string& log);

struct Failure {
  Case spelled;  // With the very data that failed.
  Variant variant;
  Signature signature;
  std::string implementation;
  std::string stage;
  std::string reason;
  std::string log;
  Diagnosis diagnosis;
  History history;     // What its process ran before it.
  double seconds = 0;  // Into the run.
  int hops = 0;  // How many triages in a row have led from a failure of the search to this one.

  // `outcome` must be a failure or a harness error.
  static Failure Of(const Outcome& outcome, const Variant& variant);
  std::string Death() const { return DeathOf(signature.kind, reason, log); }
};

}  // namespace convfuzz

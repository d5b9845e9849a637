// One face of a bug: the failures that a single trigger describes. A cause that is arithmetic
// rather than a trait has several. Each is kept as it was measured, since their intersection would
// soon be wide enough to swallow other bugs.
#pragma once

#include <set>
#include <string>

#include "harness/case/traits.h"
#include "harness/worker/oracle.h"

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

struct Facet {
  std::set<Verdict> kinds;
  std::set<std::string> families;  // Empty: any.
  std::string symptom;             // Empty: any.
  TraitPattern trigger;
  Case witness;
  std::string clue;  // What the witness's failure says of its cause, if anything.

  bool Has(const Signature& signature) const;
  bool Matches(const Signature& signature, const TraitSet& traits) const {
    return Has(signature) && trigger.Matches(traits);
  }
};

// Whether two facets are of one bug. docs/findings.md gives the reasons.
bool ShareCause(const Facet& a, const Facet& b);

}  // namespace convfuzz

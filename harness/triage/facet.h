// One face of a bug: the failures that a single trigger describes, and the error that they show. A
// cause that is arithmetic rather than a trait has several.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/triage/condition.h"
#include "harness/triage/failure.h"

namespace convfuzz {

struct Facet {
  std::set<Verdict> kinds;
  std::set<std::string> families;  // Empty: any.
  std::string symptom;             // Empty: any.
  Condition trigger;
  Case witness;
  std::string clue;  // The frame of the witness's crash, which only one build has.

  // The error that was recorded. An empty set admits anything.
  std::set<std::string> instead;  // A wrong output fits one of these.
  std::set<std::string> where;    // It lies within each of these.
  std::set<std::string> deaths;   // A crash or a memory fault is one of these.

  // As in Trigger. Only a finding that is new uses these, to tell which failures are its own.
  TraitSet core;
  TraitSet cures;
  // It was seen on so many implementations that it must lie in code that they share.
  bool any_family = false;
  int64_t merged = 1;  // How many facets this one stands for.

  // Records the error of a stored facet that has only a clue.
  void RecordClue(const std::string& stored);

  // The traits that are needed on any implementation.
  TraitSet Essential() const { return core.any() ? core : trigger.traits.present; }
  bool HasFamily(const std::string& family) const;
  bool Has(const Signature& signature) const;
  // Whether the failure has its signature and its error, whatever the case.
  bool Fits(const Failure& failure) const;
  // True unless its witness is invalid, and MayLackOneCheck denies it.
  bool MayLackItsCheck(const Failure& failure) const;
  bool Covers(const Failure& failure, const TraitSet& traits) const {
    return Fits(failure) && trigger.Holds(failure.spelled, traits);
  }

  // Whether the error is a named slip or a message. Any other can be chance, as from a stray
  // access.
  bool HasOwnError() const;
  // Whether it is the lack of a check on a case that has no output. What that leads to is chance.
  bool NeedsImpossible() const;
  // Whether this failure, on another implementation, is enough like it to be of one cause if the
  // same change cures it.
  bool Resembles(const Failure& failure) const;
  // Whether a process that outlives it may be left with a damaged heap.
  bool MayDamage() const {
    return std::ranges::any_of(kinds, IsDeath) || kinds.contains(Verdict::kAcceptedInvalid);
  }
  // Whether another bug is unlikely to fit both its trigger and its error.
  bool IsDistinctive() const;

  // Gives up just what it must, to cover this failure too, or all that `other` covers.
  void Admit(const Failure& failure);
  void Admit(const Facet& other);
};

// A case in or near a trigger, and how it ended then. If it later ends otherwise, the backend has
// changed in a way that a trigger and an error cannot tell.
struct Example {
  Case spelled;  // With its `found_on`.
  Verdict verdict = Verdict::kPass;
  std::optional<double> checksum;  // Of wrong values that are the same in every process.
};

bool AnyNamesASlip(const std::set<std::string>& marks);

template <typename T>
bool Overlap(const std::set<T>& a, const std::set<T>& b) {
  return std::ranges::any_of(a, [&](const T& item) { return b.contains(item); });
}

// The traits that name the arguments which a case has replaced.
TraitSet InvalidArgumentsOf(const Case& c);

// Any invalid case passes once its argument is put right, so no cure tells two missing checks
// apart. They are one only if the same argument is wrong in the same way, and, on different
// implementations, only if both or neither are quantized.
bool MayLackOneCheck(const Case& a, const Case& b, bool is_one_family);

}  // namespace convfuzz

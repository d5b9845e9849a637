#include "harness/triage/facet.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace convfuzz {
namespace {

constexpr size_t kSymptomLength = 100;

// The words of a message's first line that do not depend on the case: none with a digit, and none
// in square brackets.
std::string Symptom(std::string_view message) {
  std::string symptom;
  std::string word;
  int depth = 0;
  bool has_digit = false;
  for (const unsigned char c : std::string(message.substr(0, message.find('\n'))) + ' ') {
    if (std::isalnum(c) != 0 || c == '_') {
      word += static_cast<char>(c);
      has_digit |= std::isdigit(c) != 0;
      continue;
    }
    if (!word.empty() && !has_digit && depth == 0 && symptom.size() < kSymptomLength) {
      symptom += (symptom.empty() ? "" : " ") + word;
    }
    depth = std::max(0, depth + (c == '[' ? 1 : c == ']' ? -1 : 0));
    word.clear();
    has_digit = false;
  }
  return symptom;
}

// A trigger with the traits that it implies, and without the one that only says where the guard is.
TraitSet Closure(const TraitSet& trigger) {
  static const TraitSet guard = TraitsNamed(std::array<std::string, 1>{"guard=before"});
  TraitSet closure = trigger;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (trigger[i]) closure |= AllTraits()[i].implied;
  }
  return closure & ~guard;
}

template <typename T>
bool Overlap(const std::set<T>& a, const std::set<T>& b) {
  return a.empty() || b.empty() ||
         std::ranges::any_of(a, [&](const T& item) { return b.contains(item); });
}

}  // namespace

Signature Signature::Of(const Outcome& outcome) {
  const bool has_message = outcome.verdict == Verdict::kRefused ||
                           outcome.verdict == Verdict::kContract ||
                           outcome.verdict == Verdict::kHarnessError;
  return {outcome.verdict, outcome.path.family, has_message ? Symptom(outcome.reason) : ""};
}

bool MayShareCause(Verdict a, Verdict b) {
  const auto may_be_stray = [](Verdict kind) {
    return kind == Verdict::kWrongValues || kind == Verdict::kCrash || kind == Verdict::kMemory;
  };
  return a == b || (may_be_stray(a) && may_be_stray(b));
}

bool Facet::Has(const Signature& signature) const {
  return kinds.contains(signature.kind) &&
         (families.empty() || families.contains(signature.family)) &&
         (symptom.empty() || symptom == signature.symptom);
}

bool ShareCause(const Facet& a, const Facet& b) {
  if (a.symptom != b.symptom && !a.symptom.empty() && !b.symptom.empty()) return false;
  const bool same_kind = Overlap(a.kinds, b.kinds);
  const bool same_place = Overlap(a.families, b.families);
  const TraitSet first = Closure(a.trigger.present);
  const TraitSet second = Closure(b.trigger.present);
  const bool a_covers_b = Includes(TraitsOf(b.witness), first);
  const bool b_covers_a = Includes(TraitsOf(a.witness), second);
  if (same_kind && same_place) {
    return a_covers_b || b_covers_a || 2 * (first & second).count() > (first | second).count();
  }
  if (!MayShareCause(*a.kinds.begin(), *b.kinds.begin()) || !a_covers_b || !b_covers_a)
    return false;
  return same_place || (same_kind && (first & second).any());
}

}  // namespace convfuzz

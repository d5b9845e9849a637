#include "harness/triage/facet.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "harness/generate/generator.h"
#include "harness/triage/trigger.h"

namespace convfuzz {
namespace {

constexpr size_t kSymptomLength = 100;

// The side that the guard pages are on only decides how a bug shows.
TraitSet Closure(const TraitSet& trigger) {
  static const TraitSet guard = TraitsNamed(std::array<std::string, 1>{"guard=before"});
  return WithImplied(trigger) & ~guard;
}

// Sharing a rare trait says more than sharing a common one.
double Weight(const TraitSet& traits) {
  double weight = 0;
  for (size_t i = 0; i < AllTraits().size(); ++i) weight += traits[i] ? Rarity(i) : 0;
  return weight;
}

template <typename T>
bool Overlap(const std::set<T>& a, const std::set<T>& b) {
  return a.empty() || b.empty() ||
         std::ranges::any_of(a, [&](const T& item) { return b.contains(item); });
}

}  // namespace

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
  if (!MayShareCause(*a.kinds.begin(), *b.kinds.begin())) return false;
  const bool same_place = Overlap(a.families, b.families);
  const std::set deaths = {Verdict::kCrash, Verdict::kMemory};
  const bool same_kind = Overlap(a.kinds, b.kinds) ||
                         (same_place && Overlap(a.kinds, deaths) && Overlap(b.kinds, deaths));
  const bool same_clue = !a.clue.empty() && a.clue == b.clue;
  const TraitSet first = Closure(a.trigger.present);
  const TraitSet second = Closure(b.trigger.present);
  const bool interchangeable =
      Includes(TraitsOf(b.witness), first) && Includes(TraitsOf(a.witness), second);
  const bool nested = Includes(first, second) || Includes(second, first);
  const double likeness = Weight(first & second) / std::max(Weight(first | second), 1e-9);
  if (same_place) {
    return interchangeable || (nested && same_kind) ||
           likeness > (!same_kind  ? 0.75
                       : same_clue ? 0.25
                                   : 0.5);
  }
  return same_kind && likeness > 0 &&
         (first == second || (same_clue && (interchangeable || nested || likeness > 0.5)));
}

}  // namespace convfuzz

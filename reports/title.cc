#include "reports/title.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/format/toml.h"

namespace convfuzz {

extern const std::string_view kWording;

namespace {

// Looks a term up in a library's own table, and then in the common one.
class Wording {
 public:
  explicit Wording(const std::string& backend) {
    static const Json all = TomlToJson(ParseToml(kWording));
    words_ = all["common"];
    words_["library"] = backend;
    // A version may follow the name, as in "onednn3" and "xnnpack-2026".
    const std::string family = backend.substr(0, backend.find_first_of("-0123456789"));
    if (family != "common") words_.update(all.value(family, Json::object()));
  }

  // In "dtype=f16", "dtype=" stands for any value that has no entry of its own.
  std::string operator()(const std::string& term) const {
    if (words_.contains(term)) return words_[term];
    const size_t value = term.find('=') + 1;
    return fmt::format(fmt::runtime(words_.value(term.substr(0, value), "{}")), term.substr(value));
  }

 private:
  Json words_;
};

std::string Listed(std::span<const std::string> parts) {
  if (parts.size() == 1) return parts[0];
  return fmt::format("{} and {}", fmt::join(parts.first(parts.size() - 1), ", "), parts.back());
}

std::string Said(const Bound& bound, const Wording& say) {
  const std::string amount =
      bound.form == Bound::Form::kAtLeast ? fmt::format("of {} or more", bound.number)
      : bound.form == Bound::Form::kNoMultiple
          ? fmt::format("that is no multiple of {}", bound.number)
          : fmt::format("that is {} past a multiple of {}", bound.remainder, bound.number);
  return fmt::format("{} {}", say(fmt::format("size_of={}", Name(bound.quantity))), amount);
}

}  // namespace

std::string TitleOf(const Finding& finding) {
  const Wording say(finding.backend);
  if (finding.signature == kLostSupport) return say("library") + " executes less than before";
  const Condition& trigger = finding.trigger.condition;
  std::string subject;
  std::vector<std::string> has;
  std::vector<std::string> lacks;
  for (const std::string& term : Condition{trigger.traits}.Terms()) {
    const bool is_absent = term.starts_with('!');
    const std::string phrase = say(term.substr(is_absent ? 1 : 0));
    if (is_absent) {
      lacks.push_back(phrase.ends_with(' ') ? "being " + phrase.substr(0, phrase.size() - 1)
                                            : phrase);
    } else if (phrase.ends_with(' ')) {
      subject += phrase;
    } else if (!phrase.empty()) {
      has.push_back(phrase);
    }
  }
  for (const Bound& bound : trigger.bounds) has.push_back(Said(bound, say));
  std::erase(lacks, "");
  subject += say(finding.minimal.transposed() ? "op=transposed" : "op=forward");
  const bool takes_an = std::string_view("aeiouAEIOU").contains(subject[0]) ||
                        subject.starts_with("f1") || subject.starts_with("f3");
  return fmt::format("{} {} {} {}{}{}", say("library"),
                     say(fmt::format("verdict={}", Name(finding.signature.kind))),
                     takes_an ? "an" : "a", subject, has.empty() ? "" : " with " + Listed(has),
                     lacks.empty() ? "" : ", without " + Listed(lacks));
}

}  // namespace convfuzz

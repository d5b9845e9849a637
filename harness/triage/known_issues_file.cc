#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "harness/case/case_file.h"
#include "harness/format/json.h"
#include "harness/format/toml.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/triage/known_issues.h"

namespace convfuzz {
namespace {

constexpr std::string_view kOpening =
    "# Failures that are accepted, and leave a run with `--known` green.\n"
    "convfuzz_known_issues = 1\n";

std::vector<std::string> Texts(const Field& field) { return field.List(&Field::Text); }

std::set<std::string> TextSet(const Field& field) {
  const std::vector<std::string> texts = Texts(field);
  return {texts.begin(), texts.end()};
}

Case ReadStoredCase(const Field& entry, std::string_view key) {
  const Field field = entry[key];
  try {
    return field.json().is_string() ? ParseCase(field.Text()) : CaseFromJson(field.json());
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", key, error.what()));
  }
}

Facet ReadFacet(const Field& entry) {
  Facet facet;
  for (const Verdict kind : entry["kinds"].List(&Field::Named<Verdict>)) facet.kinds.insert(kind);
  if (facet.kinds.empty() || !std::ranges::all_of(facet.kinds, IsFailure)) {
    entry["kinds"].Reject("one or more verdicts that fail a run");
  }
  entry.Take("families", facet.families, TextSet);
  if (const auto clue = entry.Find("clue")) facet.RecordClue(clue->Text());
  entry.Take("instead", facet.instead, TextSet);
  entry.Take("where", facet.where, TextSet);
  entry.Take("deaths", facet.deaths, TextSet);
  entry.Take("symptom", facet.symptom, &Field::Text);
  facet.trigger = Condition::Parse(Texts(entry["trigger"]));
  facet.witness = ReadStoredCase(entry, "witness");
  if (!facet.trigger.Holds(facet.witness)) {
    entry["trigger"].Reject("traits that the witness has; `convfuzz traits CASE` lists them");
  }
  return facet;
}

Example ReadExample(const Field& entry) {
  entry.AllowOnly({"case", "verdict", "checksum"});
  Example example{ReadStoredCase(entry, "case"), entry["verdict"].Named<Verdict>()};
  entry.Take("checksum", example.checksum, &Field::Number);
  return example;
}

KnownIssue ReadIssue(const Field& entry) {
  entry.AllowOnly({"id",    "backend",  "kinds",    "families", "symptom", "trigger", "witness",
                   "clue",  "instead",  "where",    "deaths",   "reason",  "link",    "versions",
                   "flaky", "hardware", "replaces", "closed",   "also",    "examples"});
  KnownIssue issue{entry["id"].Text(), entry["backend"].Text(), {ReadFacet(entry)}};
  if (!IsPlainName(issue.id)) entry["id"].Reject("letters, digits, '_', '-' and '.'");
  if (const auto also = entry.Find("also")) {
    for (const Field& other : also->List([](const Field& field) { return field; })) {
      other.AllowOnly({"kinds", "families", "symptom", "trigger", "witness", "clue", "instead",
                       "where", "deaths"});
      issue.facets.push_back(ReadFacet(other));
    }
  }
  entry.Take("reason", issue.reason, &Field::Text);
  entry.Take("link", issue.link, &Field::Text);
  entry.Take("versions", issue.versions, Texts);
  entry.Take("flaky", issue.flaky, &Field::Bool);
  entry.Take("hardware", issue.hardware, &Field::Text);
  entry.Take("replaces", issue.replaces, &Field::Text);
  entry.Take("closed", issue.closed, &Field::Bool);
  entry.Take("examples", issue.examples, [](const Field& list) { return list.List(ReadExample); });
  return issue;
}

std::vector<KnownIssue> ReadIssues(toml::table file) {
  toml::array entries;
  if (file["issue"].is_array()) entries = std::move(*file["issue"].as_array());
  const Json json = TomlToJson(file);
  const Field root(json);
  root.AllowOnly({"convfuzz_known_issues", "issue"});
  if (const auto format = root.Find("convfuzz_known_issues");
      format && format->Integer() != kKnownIssuesFormat) {
    format->Reject(fmt::format("{}, or a newer convfuzz", kKnownIssuesFormat));
  }
  if (const auto list = root.Find("issue"); list && !list->json().is_array()) {
    list->Reject("a list of tables; write [[issue]]");
  }
  std::vector<KnownIssue> issues;
  std::set<std::string> ids;
  for (const toml::node& entry : entries) {
    try {
      issues.push_back(ReadIssue(Field(TomlToJson(entry))));
      if (!ids.insert(issues.back().id).second) {
        throw InputError(fmt::format("the id \"{}\" is used twice", issues.back().id));
      }
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("the issue at line {}: {}", entry.source().begin.line, error.what()));
    }
  }
  return issues;
}

std::string Quoted(const std::string& text) {
  // A round trip through JSON replaces the bytes that are not UTF-8.
  const toml::value value(Json::parse(Dump(text)).get<std::string>());
  std::ostringstream quoted;
  quoted << toml::toml_formatter(value, text.contains('"')
                                            ? toml::format_flags::allow_literal_strings
                                            : toml::format_flags::none);
  return quoted.str();
}

template <typename Range>
std::string QuotedList(const Range& texts) {
  std::vector<std::string> quoted;
  quoted.reserve(std::size(texts));
  for (const auto& text : texts) quoted.push_back(Quoted(text));
  return fmt::format("[{}]", fmt::join(quoted, ", "));
}

std::string Line(std::string_view key, const std::string& value) {
  return fmt::format("{} = {}\n", key, value);
}

std::string FormatFacet(const Facet& facet) {
  std::vector<std::string> kinds;
  kinds.reserve(facet.kinds.size());
  for (const Verdict kind : facet.kinds) kinds.emplace_back(Name(kind));
  std::string text = Line("kinds", QuotedList(kinds));
  if (!facet.symptom.empty()) text += Line("symptom", Quoted(facet.symptom));
  for (const auto& [key, texts] :
       {std::pair{"families", &facet.families}, std::pair{"instead", &facet.instead},
        std::pair{"where", &facet.where}, std::pair{"deaths", &facet.deaths}}) {
    if (!texts->empty()) text += Line(key, QuotedList(*texts));
  }
  return text + Line("trigger", QuotedList(facet.trigger.Terms())) +
         Line("witness", Quoted(FormatCase(facet.witness)));
}

std::string FormatExamples(const std::vector<Example>& examples) {
  std::string text = "[\n";
  for (const auto& [spelled, verdict, checksum] : examples) {
    text += fmt::format("  {{verdict = \"{}\", {}case = {}}},\n", Name(verdict),
                        checksum ? fmt::format("checksum = {}, ", Dump(*checksum)) : "",
                        Quoted(FormatCase(spelled)));
  }
  return text + ']';
}

std::string FormatIssue(const KnownIssue& issue) {
  std::string text =
      "\n[[issue]]\n" + Line("id", Quoted(issue.id)) + Line("backend", Quoted(issue.backend));
  if (!issue.versions.empty()) text += Line("versions", QuotedList(issue.versions));
  text += Line("reason", Quoted(issue.reason)) + Line("link", Quoted(issue.link));
  if (issue.flaky) text += Line("flaky", "true");
  if (issue.closed) text += Line("closed", "true");
  if (!issue.replaces.empty()) text += Line("replaces", Quoted(issue.replaces));
  if (!issue.hardware.empty()) text += Line("hardware", Quoted(issue.hardware));
  text += FormatFacet(issue.facets[0]);
  if (!issue.examples.empty()) text += Line("examples", FormatExamples(issue.examples));
  for (const Facet& facet : std::span(issue.facets).subspan(1))
    text += "[[issue.also]]\n" + FormatFacet(facet);
  return text;
}

}  // namespace

std::vector<KnownIssue> ParseKnownIssues(std::string_view text) {
  return ReadIssues(ParseToml(text));
}

std::vector<KnownIssue> LoadKnownIssues(const std::filesystem::path& path) {
  return ParseFile(path, kMaxKnownIssuesBytes, ParseKnownIssues);
}

std::string AppendKnownIssues(std::string text, std::span<const KnownIssue> issues) {
  if (text.empty()) text = kOpening;
  if (!text.ends_with('\n')) text += '\n';
  for (const KnownIssue& issue : issues) text += FormatIssue(issue);
  return text;
}

}  // namespace convfuzz

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "harness/case/case_file.h"
#include "harness/case/error.h"
#include "harness/case/files.h"
#include "harness/case/json.h"
#include "harness/triage/known_issues.h"
#include "harness/triage/toml.h"

namespace convfuzz {
namespace {

constexpr std::string_view kOpening =
    "# Failures that are accepted, and leave a run with `--known` green.\n"
    "convfuzz_known_issues = 1\n";

std::vector<std::string> Texts(const Field& field) { return field.List(&Field::Text); }

Case ReadWitness(const Field& field) {
  try {
    return field.json().is_string() ? ParseCase(field.Text()) : CaseFromJson(field.json());
  } catch (const InputError& error) {
    throw InputError(fmt::format("witness: {}", error.what()));
  }
}

Facet ReadFacet(const Field& entry) {
  Facet facet;
  for (const Verdict kind : entry["kinds"].List(&Field::Named<Verdict>)) facet.kinds.insert(kind);
  if (facet.kinds.empty() || !std::ranges::all_of(facet.kinds, IsFailure)) {
    entry["kinds"].Reject("one or more verdicts that fail a run");
  }
  std::vector<std::string> families;
  entry.Take("families", families, Texts);
  facet.families = {families.begin(), families.end()};
  entry.Take("clue", facet.clue, &Field::Text);
  entry.Take("symptom", facet.symptom, &Field::Text);
  facet.trigger = TraitPattern::Parse(Texts(entry["trigger"]));
  facet.witness = ReadWitness(entry["witness"]);
  if (!facet.trigger.Matches(TraitsOf(facet.witness))) {
    entry["trigger"].Reject("traits that the witness has; `convfuzz traits CASE` lists them");
  }
  return facet;
}

KnownIssue ReadIssue(const Field& entry) {
  entry.AllowOnly({"id", "backend", "kinds", "families", "symptom", "trigger", "witness", "clue",
                   "reason", "link", "versions", "flaky", "also"});
  KnownIssue issue{entry["id"].Text(), entry["backend"].Text(), {ReadFacet(entry)}};
  if (!IsPlainName(issue.id)) entry["id"].Reject("letters, digits, '_', '-' and '.'");
  if (const auto also = entry.Find("also")) {
    for (const Field& other : also->List([](const Field& field) { return field; })) {
      other.AllowOnly({"kinds", "families", "symptom", "trigger", "witness", "clue"});
      issue.facets.push_back(ReadFacet(other));
    }
  }
  entry.Take("reason", issue.reason, &Field::Text);
  entry.Take("link", issue.link, &Field::Text);
  entry.Take("versions", issue.versions, Texts);
  entry.Take("flaky", issue.flaky, &Field::Bool);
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
  std::vector<std::string> trigger = TraitNames(facet.trigger.present);
  for (const std::string& name : TraitNames(facet.trigger.absent)) trigger.push_back("!" + name);
  return Line("kinds", QuotedList(kinds)) + Line("families", QuotedList(facet.families)) +
         (facet.symptom.empty() ? "" : Line("symptom", Quoted(facet.symptom))) +
         Line("trigger", QuotedList(trigger)) + Line("witness", Quoted(FormatCase(facet.witness))) +
         (facet.clue.empty() ? "" : Line("clue", Quoted(facet.clue)));
}

std::string FormatIssue(const KnownIssue& issue) {
  std::string text =
      "\n[[issue]]\n" + Line("id", Quoted(issue.id)) + Line("backend", Quoted(issue.backend));
  if (!issue.versions.empty()) text += Line("versions", QuotedList(issue.versions));
  text += Line("reason", Quoted(issue.reason)) + Line("link", Quoted(issue.link));
  if (issue.flaky) text += Line("flaky", "true");
  for (const Facet& facet : issue.facets) {
    text += (&facet == issue.facets.data() ? "" : "[[issue.also]]\n") + FormatFacet(facet);
  }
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

#include "harness/campaign/finding_json.h"

#include <cmath>
#include <cstdlib>

#include "harness/case/case_file.h"
#include "harness/system/files.h"
#include "harness/triage/harm.h"
#include "harness/triage/hint.h"

namespace convfuzz {
namespace {

// JSON has no NaN or infinity, and a wrong output is often one of them.
Json NumberToJson(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::to_string(value));
}

double ReadNumber(const Field& field) {
  return field.json().is_string() ? std::strtod(field.Text().c_str(), nullptr) : field.Number();
}

Json ContrastToJson(const Contrast& contrast) {
  return {{"trait", contrast.trait},
          {"change", contrast.change},
          {"passing", CaseToJson(contrast.passing)}};
}

Contrast ReadContrast(const Field& field) {
  return {field["trait"].Text(), CaseFromJson(field["passing"].json()), field["change"].Text()};
}

Json ValueToJson(const ComparedValue& value) {
  return {{"index", value.index},
          {"expected", NumberToJson(value.expected)},
          {"low", NumberToJson(value.low)},
          {"high", NumberToJson(value.high)},
          {"actual", NumberToJson(value.actual)}};
}

ComparedValue ReadValue(const Field& field) {
  return {field["index"].List(&Field::Integer), ReadNumber(field["expected"]),
          ReadNumber(field["low"]), ReadNumber(field["high"]), ReadNumber(field["actual"])};
}

Json OpinionToJson(const Opinion& opinion) {
  return {{"backend", opinion.backend},
          {"variant", opinion.variant},
          {"verdict", Name(opinion.verdict)},
          {"same_failure", opinion.same_failure}};
}

Opinion ReadOpinion(const Field& field) {
  return {field["backend"].Text(), field["variant"].Text(), field["verdict"].Named<Verdict>(),
          field["same_failure"].Bool()};
}

// A binary file, such as a model, is only in the finding's folder.
Json FileToJson(const ExportedFile& file) {
  return {{"name", file.name}, {"content", IsText(file.content) ? file.content : ""}};
}

ExportedFile ReadExportedFile(const Field& field) {
  if (!IsPlainName(field["name"].Text())) field["name"].Reject("a plain file name");
  return {field["name"].Text(), field["content"].Text()};
}

template <typename T>
std::set<T> AsSet(const std::vector<T>& items) {
  return {items.begin(), items.end()};
}

std::set<std::string> ReadTextSet(const Field& field) { return AsSet(field.List(&Field::Text)); }

Json FacetToJson(const Facet& facet) {
  return {{"kinds", ListToJson(facet.kinds, Name<Verdict>)},
          {"families", facet.families},
          {"any_family", facet.any_family},
          {"symptom", facet.symptom},
          {"trigger", facet.trigger.Terms()},
          {"core", TraitNames(facet.core)},
          {"cures", TraitNames(facet.cures)},
          {"merged", facet.merged},
          {"witness", CaseToJson(facet.witness)},
          {"instead", facet.instead},
          {"where", facet.where},
          {"deaths", facet.deaths},
          {"clue", facet.clue}};
}

Facet ReadFacet(const Field& field, const std::string& symptom) {
  Facet facet{AsSet(field["kinds"].List(&Field::Named<Verdict>)), ReadTextSet(field["families"]),
              symptom, Condition::Parse(field["trigger"].List(&Field::Text)),
              CaseFromJson(field["witness"].json())};
  if (facet.kinds.empty()) field["kinds"].Reject("one or more verdicts");
  facet.RecordClue(field["clue"].Text());
  field.Take("any_family", facet.any_family, &Field::Bool);
  field.Take("symptom", facet.symptom, &Field::Text);
  const auto read_traits = [](const Field& f) { return TraitsNamed(f.List(&Field::Text)); };
  field.Take("core", facet.core, read_traits);
  field.Take("cures", facet.cures, read_traits);
  field.Take("merged", facet.merged, &Field::Integer);
  field.Take("instead", facet.instead, ReadTextSet);
  field.Take("where", facet.where, ReadTextSet);
  field.Take("deaths", facet.deaths, ReadTextSet);
  return facet;
}

Json ExampleToJson(const Example& example) {
  Json json = {{"verdict", Name(example.verdict)}, {"case", CaseToJson(example.spelled)}};
  if (example.checksum) json["checksum"] = *example.checksum;
  return json;
}

Example ReadStoredExample(const Field& field) {
  Example example{CaseFromJson(field["case"].json()), field["verdict"].Named<Verdict>()};
  field.Take("checksum", example.checksum, &Field::Number);
  return example;
}

}  // namespace

Json TrialToJson(const Trial& trial) {
  return {{"variant", trial.options}, {"case", CaseToJson(trial.spelled)}};
}

Trial ReadTrial(const Field& field) {
  return {CaseFromJson(field["case"].json()), field["variant"].Text()};
}

bool IsText(const std::string& bytes) {
  return !bytes.contains('\0') && Json::parse(Dump(bytes)) == bytes;
}

Json FindingToJson(const Finding& f) {
  return {{"id", f.id},
          {"backend", f.backend},
          {"version", f.version},
          {"variant", f.variant},
          {"kind", Name(f.signature.kind)},
          {"known", f.known},
          {"trigger", f.trigger.condition.Terms()},
          {"case", CaseToJson(f.minimal)},
          {"ordinary", f.ordinary ? CaseToJson(*f.ordinary) : Json()},
          {"harm", Name(HarmOf(f))},
          {"triaged", f.triaged},
          {"flaky", f.rate < 1},
          {"rate", f.rate},
          {"fixed", f.fixed},
          {"absence", f.absence ? Json(Name(*f.absence)) : Json()},
          {"replaces", f.replaces},
          {"hardware", f.hardware},
          {"from_model", f.from_model},
          {"count", f.count},
          {"unverified", f.unverified},
          {"found_after_seconds", f.found_after_seconds},
          {"implementation", f.implementation},
          {"family", f.signature.family},
          {"symptom", f.signature.symptom},
          {"kinds", ListToJson(f.kinds, Name<Verdict>)},
          {"families", f.families},
          {"variants", f.variants},
          {"stage", f.stage},
          {"delegated", f.delegated},
          {"reason", f.reason},
          {"where", f.where},
          {"instead", f.instead},
          {"hint", HintFor(f)},
          {"stderr", f.log},
          {"contrasts", ListToJson(f.trigger.contrasts, ContrastToJson)},
          {"facets", ListToJson(f.facets, FacetToJson)},
          {"examples", ListToJson(f.examples, ExampleToJson)},
          {"opinions", ListToJson(f.opinions, OpinionToJson)},
          {"shape", f.shape},
          {"values", ListToJson(f.values, ValueToJson)},
          {"original", CaseToJson(f.original)},
          {"history", ListToJson(f.history, TrialToJson)},
          {"others", ListToJson(f.others, TrialToJson)},
          {"reproducer",
           {{"command", f.reproducer.command},
            {"notes", f.reproducer.notes},
            {"files", ListToJson(f.reproducer.files, FileToJson)}}}};
}

Finding ReadFinding(const Field& field) {
  if (!IsPlainName(field["id"].Text())) field["id"].Reject("letters, digits, '_', '-' and '.'");
  const Field reproducer = field["reproducer"];
  Finding finding{.id = field["id"].Text(),
                  .backend = field["backend"].Text(),
                  .version = field["version"].Text(),
                  .variant = field["variant"].Text(),
                  .signature = {field["kind"].Named<Verdict>(), field["family"].Text(),
                                field["symptom"].Text()},
                  .kinds = AsSet(field["kinds"].List(&Field::Named<Verdict>)),
                  .families = AsSet(field["families"].List(&Field::Text)),
                  .implementation = field["implementation"].Text(),
                  .stage = field["stage"].Text(),
                  .reason = field["reason"].Text(),
                  .delegated = field["delegated"].Bool(),
                  .known = field["known"].Bool(),
                  .fixed = field["fixed"].Bool(),
                  .triaged = field["triaged"].Bool(),
                  .rate = field["rate"].Number(),
                  .minimal = CaseFromJson(field["case"].json()),
                  .original = CaseFromJson(field["original"].json()),
                  .history = field["history"].List(ReadTrial),
                  .others = field["others"].List(ReadTrial),
                  .trigger = {Condition::Parse(field["trigger"].List(&Field::Text)),
                              field["contrasts"].List(ReadContrast)},
                  .facets = field["facets"].List(
                      [&](const Field& f) { return ReadFacet(f, field["symptom"].Text()); }),
                  .where = field["where"].Text(),
                  .instead = field["instead"].Text(),
                  .log = field["stderr"].Text(),
                  .shape = field["shape"].List(&Field::Integer),
                  .values = field["values"].List(ReadValue),
                  .opinions = field["opinions"].List(ReadOpinion),
                  .reproducer = {reproducer["files"].List(ReadExportedFile),
                                 reproducer["command"].Text(), reproducer["notes"].Text()},
                  .count = field["count"].Integer(),
                  .variants = AsSet(field["variants"].List(&Field::Text)),
                  .found_after_seconds = field["found_after_seconds"].Number()};
  field.Take("ordinary", finding.ordinary, [](const Field& f) { return CaseFromJson(f.json()); });
  field.Take("hardware", finding.hardware, &Field::Text);
  field.Take("from_model", finding.from_model, &Field::Bool);
  field.Take("examples", finding.examples,
             [](const Field& f) { return f.List(ReadStoredExample); });
  field.Take("absence", finding.absence, &Field::Named<Absence>);
  field.Take("replaces", finding.replaces, &Field::Text);
  field.Take("unverified", finding.unverified, &Field::Integer);
  return finding;
}

}  // namespace convfuzz

#include "harness/campaign/results_file.h"

#include <cstdio>

#include "harness/campaign/finding_json.h"
#include "harness/case/case_file.h"
#include "harness/format/json_codec.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

template <typename T>
T ReadTolerantly(const Field& field) {
  return Parsed<T>(field, {.allows_unknown_keys = true});
}

Json CountsToJson(const Counts& counts) {
  Json json = Json::object();
  for (const Verdict verdict : AllValues<Verdict>()) {
    if (counts[verdict] > 0) json[std::string(Name(verdict))] = counts[verdict];
  }
  return json;
}

Counts ReadCounts(const Field& field) {
  Counts counts;
  for (const Verdict verdict : AllValues<Verdict>()) {
    field.Take(Name(verdict), counts[verdict], &Field::Integer);
  }
  return counts;
}

Json TraitsToJson(const std::vector<CountsByType>& traits) {
  Json json = Json::object();
  for (size_t i = 0; i < traits.size(); ++i) {
    for (const DType type : AllValues<DType>()) {
      const Counts& counts = traits[i][static_cast<size_t>(type)];
      if (counts.Total() > 0)
        json[AllTraits()[i].name][std::string(Name(type))] = CountsToJson(counts);
    }
  }
  return json;
}

std::vector<CountsByType> ReadTraits(const Field& field) {
  std::vector<CountsByType> traits(AllTraits().size());
  for (size_t i = 0; i < traits.size(); ++i) {
    const auto by_type = field.Find(AllTraits()[i].name);
    if (!by_type) continue;
    for (const DType type : AllValues<DType>()) {
      by_type->Take(Name(type), traits[i][static_cast<size_t>(type)], ReadCounts);
    }
  }
  return traits;
}

std::map<std::string, int64_t> ReadTally(const Field& field) {
  if (!field.json().is_object()) field.Reject("an object");
  std::map<std::string, int64_t> tally;
  for (const auto& [name, count] : field.json().items()) tally[name] = Field(count, name).Integer();
  return tally;
}

Json PointToJson(const ProgressPoint& point) {
  return {{"seconds", point.seconds},
          {"cases", point.cases},
          {"implementations", point.implementations},
          {"findings", point.findings}};
}

ProgressPoint ReadPoint(const Field& field) {
  return {field["seconds"].Number(), field["cases"].Integer(), field["implementations"].Integer(),
          field["findings"].Integer()};
}

Json VariantsToJson(const std::map<std::string, VariantTally>& by_variant) {
  return ListToJson(by_variant, [](const auto& entry) -> Json {
    return {{"variant", entry.first},
            {"lowering_only", entry.second.lowering_only},
            {"wanted", entry.second.wanted},
            {"executed", entry.second.executed}};
  });
}

std::map<std::string, VariantTally> ReadVariants(const Field& field) {
  std::map<std::string, VariantTally> by_variant;
  for (const Field& item : field.List([](const Field& f) { return f; })) {
    by_variant[item["variant"].Text()] = {item["lowering_only"].Bool(), item["wanted"].Integer(),
                                          item["executed"].Integer()};
  }
  return by_variant;
}

Json ProfileToJson(const ProfileTally& profile) {
  return {{"name", profile.name},
          {"variants", profile.variants},
          {"rows", profile.rows},
          {"executed", profile.executed},
          {"left_out", profile.left_out}};
}

ProfileTally ReadProfile(const Field& field) {
  return {field["name"].Text(), field["variants"].List(&Field::Text), field["rows"].Integer(),
          field["executed"].Integer(), field["left_out"].Integer()};
}

Json SupportToJson(const Support& support) {
  return {{"hardware", support.hardware}, {"cases", ListToJson(support.trials, TrialToJson)}};
}

Support ReadSupport(const Field& field) {
  return {field["hardware"].Text(), field["cases"].List(ReadTrial)};
}

Json BackendToJson(const BackendResults& backend) {
  return {{"name", backend.name},
          {"version", backend.version},
          {"device", backend.device},
          {"counts", CountsToJson(backend.counts)},
          {"executed", backend.executed},
          {"blind", backend.blind},
          {"restart_seconds", backend.restart_seconds},
          {"variants", backend.variants},
          {"by_variant", VariantsToJson(backend.by_variant)},
          {"supported", ListToJson(backend.supported, SupportToJson)},
          {"profiles", ListToJson(backend.profiles, ProfileToJson)},
          {"implementations", backend.implementations},
          {"declined", backend.declined},
          {"progress", ListToJson(backend.progress, PointToJson)},
          {"traits", TraitsToJson(backend.traits)}};
}

BackendResults ReadBackend(const Field& field) {
  if (!IsPlainName(field["name"].Text())) field["name"].Reject("letters, digits, '_', '-' and '.'");
  BackendResults backend{.name = field["name"].Text(),
                         .version = field["version"].Text(),
                         .device = field["device"].Text(),
                         .variants = field["variants"].List(&Field::Text),
                         .counts = ReadCounts(field["counts"]),
                         .executed = field["executed"].Integer(),
                         .blind = field["blind"].Integer(),
                         .traits = ReadTraits(field["traits"]),
                         .implementations = ReadTally(field["implementations"]),
                         .declined = ReadTally(field["declined"]),
                         .progress = field["progress"].List(ReadPoint),
                         .restart_seconds = field["restart_seconds"].Number()};
  field.Take("by_variant", backend.by_variant, ReadVariants);
  field.Take("supported", backend.supported, [](const Field& f) { return f.List(ReadSupport); });
  field.Take("profiles", backend.profiles, [](const Field& f) { return f.List(ReadProfile); });
  return backend;
}

Json RowToJson(const Row& row) {
  Json json = {{"name", row.name},
               {"backend", row.backend},
               {"variant", row.variant},
               {"verdict", Name(row.verdict)},
               {"implementation", row.implementation}};
  if (!row.reason.empty()) json["reason"] = row.reason;
  if (!row.finding.empty()) json["finding"] = row.finding;
  if (row.passes_alone) json["passes_alone"] = true;
  if (!row.layer.empty()) json["layer"] = row.layer;
  if (row.deviation.outputs > 0) json["error"] = ParseJson(JsonOf(row.deviation));
  return json;
}

Row ReadRow(const Field& field) {
  Row row{field["name"].Text(), field["backend"].Text(), field["variant"].Text(),
          field["verdict"].Named<Verdict>(), field["implementation"].Text()};
  field.Take("reason", row.reason, &Field::Text);
  field.Take("finding", row.finding, &Field::Text);
  field.Take("passes_alone", row.passes_alone, &Field::Bool);
  field.Take("layer", row.layer, &Field::Text);
  field.Take("error", row.deviation, ReadTolerantly<Deviation>);
  return row;
}

Json CheckToJson(const KnownCheck& check) {
  return {{"id", check.id},
          {"backend", check.backend},
          {"status", Name(check.status)},
          {"reason", check.reason},
          {"link", check.link},
          {"present_on", check.present_on},
          {"fixed_on", check.fixed_on}};
}

KnownCheck ReadCheck(const Field& field) {
  KnownCheck check{field["id"].Text(), field["backend"].Text(),
                   field["status"].Named<KnownStatus>(), field["reason"].Text(),
                   field["link"].Text()};
  field.Take("present_on", check.present_on, &Field::Text);
  field.Take("fixed_on", check.fixed_on, &Field::Text);
  return check;
}

Json SittingToJson(const Sitting& sitting) {
  return {{"seed", sitting.seed},
          {"shard", FormatShard(sitting.shard)},
          {"cpu", sitting.cpu},
          {"seconds", sitting.seconds},
          {"finished", sitting.finished}};
}

Sitting ReadSitting(const Field& field) {
  if (!field["seed"].json().is_number_unsigned()) field["seed"].Reject("an integer from 0 up");
  return {field["seed"].json().get<uint64_t>(), ParseShard(field["shard"].Text()),
          field["cpu"].Text(), field["seconds"].Number(),
          !field.Find("finished") || field["finished"].Bool()};
}

}  // namespace

Json NamedCaseToJson(const NamedCase& c) {
  Json json = {{"name", c.name}, {"case", CaseToJson(WithoutModel(c.spelled))}};
  if (!c.profile.empty()) json["profile"] = c.profile;
  return json;
}

NamedCase ReadNamedCase(const Field& field) {
  NamedCase c{field["name"].Text(), CaseFromJson(field["case"].json())};
  field.Take("profile", c.profile, &Field::Text);
  return c;
}

std::string FormatResults(const Results& results) {
  Json json = {{"convfuzz_results", kResultsFormat},
               {"complete", results.complete},
               {"command", results.command},
               {"merged", results.merged},
               {"sittings", ListToJson(results.sittings, SittingToJson)},
               {"backends", ListToJson(results.backends, BackendToJson)},
               {"findings", Json::array()},
               {"harness_errors", Json::array()},
               {"known_issues", ListToJson(results.known_issues, CheckToJson)},
               {"suite", results.suite},
               {"cases", ListToJson(results.cases, NamedCaseToJson)},
               {"rows", ListToJson(results.rows, RowToJson)}};
  if (results.model) json["model"] = ParseJson(JsonOf(*results.model));
  for (const Finding& finding : results.findings) {
    json[IsFailure(finding.signature.kind) ? "findings" : "harness_errors"].push_back(
        FindingToJson(finding));
  }
  return Dump(json) + '\n';
}

Results ParseResults(std::string_view text) {
  const Json json = ParseJson(text);
  const Field root(json);
  if (root["convfuzz_results"].Integer() != kResultsFormat) {
    root["convfuzz_results"].Reject(fmt::format("{}, or a newer convfuzz", kResultsFormat));
  }
  Results results{.command = root["command"].Text(),
                  .complete = root["complete"].Bool(),
                  .merged = root["merged"].Bool(),
                  .sittings = root["sittings"].List(ReadSitting),
                  .backends = root["backends"].List(ReadBackend),
                  .findings = root["findings"].List(ReadFinding),
                  .known_issues = root["known_issues"].List(ReadCheck),
                  .suite = root["suite"].Text(),
                  .cases = root["cases"].List(ReadNamedCase),
                  .rows = root["rows"].List(ReadRow)};
  root.Take("model", results.model, ReadTolerantly<ModelResults>);
  for (Finding& error : root["harness_errors"].List(ReadFinding)) {
    results.findings.push_back(std::move(error));
  }
  return results;
}

Results LoadResults(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path file = is_directory(path, ignored) ? path / "results.json" : path;
  Results results = ParseFile(file, kMaxResultsBytes, ParseResults);
  for (Finding& finding : results.findings) {
    const std::filesystem::path folder = file.parent_path() / "findings" / finding.id;
    if (LacksItsTensors(finding.minimal) && exists(folder / "case.safetensors", ignored))
      finding.minimal = LoadCase(folder / "case.safetensors");
    for (auto& [name, content] : finding.reproducer.files) {
      const std::filesystem::path binary = folder / name;
      if (content.empty() && exists(binary, ignored)) content = ReadFile(binary, kMaxResultsBytes);
    }
  }
  return results;
}

Shard ParseShard(const std::string& text) {
  Shard shard;
  char rest = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): nine digits cannot overflow.
  if (std::sscanf(text.c_str(), "%9ld/%9ld%c", &shard.index, &shard.count, &rest) != 2 ||
      shard.index < 1 || shard.index > shard.count || shard.count > kMaxShards) {
    throw InputError(fmt::format("the shard is {}; write I/N, with I from 1 to N and N at most {}",
                                 Dump(text), kMaxShards));
  }
  return shard;
}

std::string FormatShard(const Shard& shard) {
  return fmt::format("{}/{}", shard.index, shard.count);
}

}  // namespace convfuzz

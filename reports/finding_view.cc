#include "reports/finding_view.h"

#include <algorithm>

#include "harness/campaign/finding_json.h"
#include "harness/case/case_file.h"
#include "harness/triage/hint.h"
#include "reports/model_view.h"

namespace convfuzz {
namespace {

constexpr size_t kShownValues = 32;
constexpr auto kAbsences = NameList("now declined", "not reproduced", "out of reach here");
// A longer file is for the folder, not for pasting.
constexpr size_t kMaxShownFile = 48 << 10;

// One line for each backend and outcome, as in "onednn: pass on isa=avx2; isa=sse41".
Json OpinionsView(const Finding& finding) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const Opinion& opinion : finding.opinions) {
    std::string outcome(Name(opinion.verdict));
    if (IsFailure(opinion.verdict))
      outcome += opinion.same_failure ? ", the same" : ", differently";
    groups[{opinion.backend, outcome}].push_back(opinion.variant);
  }
  Json view = Json::array();
  for (const auto& [key, variants] : groups) {
    view.push_back({{"backend", key.first},
                    {"outcome", key.second},
                    {"variants", fmt::to_string(fmt::join(variants, "; "))}});
  }
  return view;
}

Json FilesView(const Reproducer& reproducer) {
  Json view = Json::array();
  for (const auto& [name, content] : reproducer.files) {
    const bool shown = content.size() <= kMaxShownFile && IsText(content);
    const std::string extension = std::filesystem::path(name).extension();
    view.push_back({{"name", name},
                    {"language", extension == ".py"   ? "python"
                                 : extension == ".cc" ? "cpp"
                                                      : ""},
                    {"content", shown ? content : ""}});
  }
  return view;
}

std::string Caveat(const Finding& finding) {
  if (finding.absence) {
    return "It did not fail in this run, but was not shown to be fixed. `convfuzz accept` settles "
           "it.";
  }
  if (finding.signature == kLostSupport) {
    return "The cases are in others/. If that is intended, `convfuzz accept` acknowledges it.";
  }
  if (!finding.triaged) {
    return finding.known
               ? "Known, so not minimized: this is the case as it failed."
               : "Not triaged: this is the case as it failed, unconfirmed and not minimized.";
  }
  if (finding.rate == 0) return "Flaky: it failed once, and never again in a fresh worker.";
  std::string caveat;
  if (!finding.history.empty()) {
    caveat =
        fmt::format("It fails only after {} earlier case(s) in the same process; see history/. ",
                    finding.history.size());
  }
  if (finding.rate < 1)
    caveat += fmt::format("Flaky: it fails {:.0f}% of the time.", 100 * finding.rate);
  return caveat;
}

}  // namespace

std::string StatusOf(const Finding& finding) {
  std::string status = finding.IsNew() ? "new"
                       : finding.known ? "known"
                       : finding.fixed ? "fixed"
                                       : "harness error";
  if (finding.absence)
    status = fmt::format("still open, {}", kAbsences[static_cast<size_t>(*finding.absence)]);
  if (finding.rate < 1) status += ", flaky";
  if (finding.known && finding.unverified > 0)
    status += fmt::format(", {} unverified", finding.unverified);
  if (!finding.triaged && !finding.known) status += ", untriaged";
  return status;
}

std::string TitleOf(const Finding& finding) {
  if (finding.signature == kLostSupport)
    return fmt::format("{} executes less than before", finding.backend);
  const std::vector<std::string> trigger = finding.trigger.condition.Terms();
  return fmt::format("{} on {}{}{}", Name(finding.signature.kind), finding.backend,
                     trigger.empty() ? "" : " when ", fmt::join(trigger, ", "));
}

std::string BareCase(const Case& c) {
  Json json = CaseToJson(c);
  if (c.tensors.from_model && c.tensors.Count() > int64_t{kShownValues})
    json["tensors"] = {{"from_model", true}};
  json.erase("found_on");
  json.erase("convfuzz_case");
  return Dump(json);
}

Json ViewOf(const Finding& finding, const Results& results) {
  const auto backend = std::ranges::find(results.backends, finding.backend, &BackendResults::name);
  Json contrasts = Json::array();
  for (const Contrast& contrast : finding.trigger.contrasts) {
    contrasts.push_back({{"trait", contrast.trait}, {"change", contrast.change}});
  }
  std::vector<ComparedValue> values = finding.values;
  if (values.size() > kShownValues)
    std::erase_if(values, [](auto& value) { return !value.wrong(); });
  values.resize(std::min(values.size(), kShownValues));
  const KnownCheck* issue = results.KnownIssueOf(finding);
  return {{"id", finding.id},
          {"title", TitleOf(finding)},
          {"status", StatusOf(finding)},
          {"caveat", Caveat(finding)},
          {"kind", Name(finding.signature.kind)},
          {"backend", finding.backend},
          {"version", finding.version},
          {"variant", finding.variant},
          {"implementation", finding.implementation},
          {"stage", finding.stage},
          {"fell_back", !finding.delegated},
          {"cpu", results.Cpus()},
          {"device", backend == results.backends.end() ? "" : backend->device},
          {"count", finding.count},
          {"case", BareCase(finding.minimal)},
          {"case_file", finding.minimal.tensors.from_model && !finding.minimal.tensors.empty()
                            ? "case.safetensors"
                            : "case.json"},
          {"model_content", ModelContentOf(finding, results)},
          {"layers", LayersOf(finding, results)},
          {"trigger", fmt::to_string(fmt::join(finding.trigger.condition.Terms(), ", "))},
          {"contrasts", contrasts},
          {"reason", finding.reason},
          {"where", finding.where},
          {"instead", finding.instead},
          {"hint", HintFor(finding)},
          {"comparison", FormatComparison(values, "")},
          {"stderr", finding.log},
          {"opinions", OpinionsView(finding)},
          {"command", finding.reproducer.command},
          {"notes", finding.reproducer.notes},
          {"files", FilesView(finding.reproducer)},
          {"known_reason", issue == nullptr ? "" : issue->reason},
          {"link", issue == nullptr ? "" : issue->link}};
}

}  // namespace convfuzz

#include "reports/finding_view.h"

#include <algorithm>
#include <ranges>

#include "harness/campaign/finding_json.h"
#include "harness/case/case_file.h"
#include "harness/triage/harm.h"
#include "harness/triage/hint.h"
#include "harness/triage/ordinary.h"
#include "reports/model_view.h"
#include "reports/title.h"

namespace convfuzz {
namespace {

constexpr size_t kShownValues = 32;
constexpr size_t kListedVariants = 3;
constexpr auto kAbsences = NameList("now declined", "not reproduced", "out of reach here");
// A longer file is for the folder, not for pasting.
constexpr size_t kMaxShownFile = 48 << 10;

// As in "isa=avx2; isa=sse41", or for a longer list, "the 9 with isa=avx2". `all` are the
// backend's.
std::string Folded(const std::vector<std::string>& variants, const std::vector<std::string>& all) {
  if (variants.size() <= kListedVariants) return fmt::to_string(fmt::join(variants, "; "));
  if (variants.size() == all.size()) return fmt::format("all {} other variants", all.size());
  for (const auto piece : std::views::split(variants[0], ',')) {
    const std::string option(piece.begin(), piece.end());
    const auto has_it = [&](const std::string& variant) {
      return fmt::format(",{},", variant).contains(fmt::format(",{},", option));
    };
    if (std::ranges::all_of(variants, has_it) &&
        std::ranges::count_if(all, has_it) == std::ssize(variants)) {
      return fmt::format("the {} variants with {}", variants.size(), option);
    }
  }
  return fmt::format("{}; and {} more", variants[0], variants.size() - 1);
}

// One line for each backend and outcome.
Json OpinionsView(const Finding& finding) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  std::map<std::string, std::vector<std::string>> all;
  for (const Opinion& opinion : finding.opinions) {
    all[opinion.backend].push_back(opinion.variant);
    std::string outcome(Name(opinion.verdict));
    if (IsFailure(opinion.verdict))
      outcome += opinion.same_failure ? ", the same" : ", differently";
    groups[{opinion.backend, outcome}].push_back(opinion.variant);
  }
  Json view = Json::array();
  for (const auto& [key, variants] : groups) {
    view.push_back({{"backend", key.first},
                    {"outcome", key.second},
                    {"variants", Folded(variants, all[key.first])}});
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
  if (!finding.triaged && finding.known) return "Known, so this is the case as it first failed.";
  if (!finding.triaged && finding.reproducer.files.empty())
    return "Not confirmed: `convfuzz minimize` on this folder does that, and writes its program.";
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

std::vector<const Finding*> ByHarm(const Results& results) {
  std::vector<std::pair<std::tuple<bool, Harm, Verdict>, const Finding*>> ranked;
  ranked.reserve(results.findings.size());
  for (const Finding& f : results.findings)
    ranked.push_back({{!f.IsNew(), HarmOf(f), f.signature.kind}, &f});
  std::ranges::sort(ranked);
  const auto findings = ranked | std::views::values;
  return {findings.begin(), findings.end()};
}

std::string HarmInWords(const Finding& finding) {
  const Harm harm = HarmOf(finding);
  if (harm == Harm::kSilent) return "silent, on a plausible layer";
  if (harm == Harm::kLoud) return "loud, on a plausible layer";
  if (harm == Harm::kUnranked) return "unranked";
  return fmt::format("degenerate: {}",
                     fmt::join(OdditiesOf(finding.ordinary.value_or(finding.minimal)), "; "));
}

std::string OrdinaryCase(const Finding& finding) {
  Case minimal = finding.minimal;
  minimal.found_on.reset();
  PinZeroPoints(minimal);
  return finding.ordinary && finding.ordinary != minimal ? BareCase(*finding.ordinary) : "";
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
          {"harm", HarmInWords(finding)},
          {"case", BareCase(finding.minimal)},
          {"ordinary", OrdinaryCase(finding)},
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

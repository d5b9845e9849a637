#include "reports/terminal.h"

#include <algorithm>

#include "harness/campaign/results_file.h"
#include "harness/format/printable.h"
#include "reports/finding_view.h"
#include "reports/model_view.h"
#include "reports/profile_view.h"
#include "reports/render.h"
#include "reports/run_view.h"
#include "reports/title.h"

namespace convfuzz {

extern const std::string_view kFindingText, kModelText;

namespace {

std::string FormatCounts(const BackendResults& backend) {
  std::vector<std::string> parts;
  for (const Verdict verdict : AllValues<Verdict>()) {
    const int64_t count = backend.counts[verdict];
    if (count > 0) parts.push_back(fmt::format("{} {}", count, Name(verdict)));
  }
  return fmt::format("{} {}: {} cases, {} implementations{}\n{}{}{}", backend.name,
                     Printable(backend.version), backend.counts.Total(),
                     backend.implementations.size(),
                     backend.blind > 0 ? fmt::format(", {} blind", backend.blind) : "",
                     parts.empty() ? "" : "  ", fmt::join(parts, ", "), parts.empty() ? "" : "\n");
}

}  // namespace

std::string FormatSummary(const Results& results) {
  std::string text;
  if (results.model) text = RenderText(kModelText, ModelViewOf(results));
  for (const BackendResults& backend : results.backends) {
    if (results.model) break;
    text += FormatCounts(backend);
    const std::vector<std::string> profiles = ProfileLinesOf(backend);
    if (!profiles.empty()) text += "  rows executed, by profile:\n";
    for (const std::string& line : profiles) text += fmt::format("    {}\n", Printable(line));
    for (const std::string& gap : GapsOf(backend, results))
      text += fmt::format("  {}\n", Printable(gap));
  }
  for (const Finding* ranked : ByHarm(results)) {
    const Finding& finding = *ranked;
    text += fmt::format("\n{} ({}; seen {}x)\n  {}\n", finding.id, StatusOf(finding), finding.count,
                        TitleOf(finding));
    if (finding.known || finding.fixed) continue;
    text += fmt::format("  {}", Name(finding.signature.kind));
    if (const auto terms = finding.trigger.condition.Terms(); !terms.empty())
      text += fmt::format(" when {}", fmt::join(terms, ", "));
    text += fmt::format(" ({})\n", HarmInWords(finding));
    text += fmt::format("  {}\n  {}\n", BareCase(finding.minimal), Printable(finding.reason, "  "));
    if (results.model) text += fmt::format("  {}\n", ModelContentOf(finding, results));
  }
  for (const KnownCheck& check : results.known_issues) {
    if (check.status != KnownStatus::kFixed) continue;
    text += fmt::format(
        "\n{} is fixed: its witness passes on the same path. Remove it from the known issues.\n",
        Printable(check.id));
  }
  for (const Shard& shard : results.MissingShards()) {
    if (results.merged) text += fmt::format("\nShard {} is missing.\n", FormatShard(shard));
  }
  for (const Shard& shard : results.UnfinishedShards()) {
    text += fmt::format("\nShard {} did not finish.\n", FormatShard(shard));
  }
  if (std::ranges::any_of(results.findings,
                          [](const Finding& f) { return f.IsNew() && f.absence; }))
    text +=
        "\nA finding stays open until it is shown to be fixed, or `convfuzz accept` settles it.\n";
  return text + fmt::format("\nFindings: {} new, {} known.{}\n",
                            std::ranges::count_if(results.findings, &Finding::IsNew),
                            std::ranges::count_if(results.findings, &Finding::known),
                            results.complete ? "" : " The run is not complete.");
}

std::string FormatFinding(const Finding& finding, const Results& results) {
  return RenderText(kFindingText, ViewOf(finding, results));
}

std::string FormatChanges(const std::vector<Change>& changes) {
  if (changes.empty()) return "Nothing changed.\n";
  std::string text;
  std::optional<ChangeKind> heading;
  for (const auto& [kind, finding, reason, rows] : changes) {
    if (std::exchange(heading, kind) != kind)
      text += fmt::format("{}{}:\n", text.empty() ? "" : "\n", Name(kind));
    const std::string cause = finding != nullptr ? finding->id + ": " + TitleOf(*finding) : reason;
    text += fmt::format("  {}\n", Printable(cause, "  "));
    if (rows.empty()) continue;
    text += Printable(fmt::format("    {} row{}, such as {} on {}", rows.size(),
                                  rows.size() == 1 ? "" : "s", rows[0]->name, rows[0]->variant)) +
            '\n';
  }
  return text;
}

}  // namespace convfuzz

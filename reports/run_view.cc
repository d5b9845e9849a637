#include "reports/run_view.h"

#include <algorithm>

#include "harness/campaign/results_file.h"
#include "harness/triage/harm.h"
#include "reports/finding_view.h"
#include "reports/profile_view.h"
#include "reports/title.h"

namespace convfuzz {
namespace {

constexpr size_t kVariantsNamed = 4;

// Failures that known issues excuse.
int64_t KnownFailures(const BackendResults& backend, const Results& results) {
  if (results.rows.empty()) {
    // A search has only its findings' counts, which also hold a few witnesses and neighbours.
    int64_t known = 0;
    bool any_other = false;
    for (const Finding& finding : results.findings) {
      if (finding.backend != backend.name) continue;
      known += finding.known ? finding.count : 0;
      any_other |= !finding.known;
    }
    return any_other ? std::min(known, backend.counts.Failures()) : backend.counts.Failures();
  }
  return std::ranges::count_if(results.rows, [&](const Row& row) {
    if (row.backend != backend.name || !IsFailure(row.verdict)) return false;
    const Finding* finding = results.Find(row.finding);
    return finding != nullptr && finding->known;
  });
}

Json FindingsOf(const BackendResults& backend, const Results& results) {
  std::map<std::string, int64_t> rows;
  for (const Row& row : results.rows) ++rows[row.finding];
  Json view = Json::array();
  for (const Finding* finding : ByHarm(results)) {
    if (finding->backend != backend.name) continue;
    view.push_back(
        {{"id", finding->id},
         {"kind", Name(finding->signature.kind)},
         {"harm", Name(HarmOf(*finding))},
         {"sentence", TitleOf(*finding)},
         {"trigger", finding->signature == kLostSupport ? "it executes less than before"
                     : finding->HasTrigger() && finding->trigger.condition.empty()
                         ? "no trait explains it"
                         : fmt::to_string(fmt::join(finding->trigger.condition.Terms(), ", "))},
         {"implementation", finding->implementation},
         {"status", StatusOf(*finding)},
         {"is_new", finding->IsNew()},
         {"count", WithCommas(results.rows.empty() ? finding->count : rows[finding->id])}});
  }
  return view;
}

Json BackendView(const BackendResults& backend, const Results& results) {
  const Counts& counts = backend.counts;
  const int64_t known = KnownFailures(backend, results);
  const auto count_findings = [&](auto holds) {
    return std::ranges::count_if(results.findings, [&](const Finding& f) {
      return f.backend == backend.name && std::invoke(holds, f);
    });
  };
  const int64_t new_findings = count_findings(&Finding::IsNew);
  const int64_t known_findings = count_findings(&Finding::known);
  const bool sound =
      results.complete && !results.DoubtOf(backend) && counts[Verdict::kHarnessError] == 0;
  const bool computed = counts[Verdict::kPass] + counts[Verdict::kAllowed] > 0;
  const bool lowering_only = !computed && backend.Lowered() > 0;
  std::string headline =
      fmt::format("{} new finding{}", new_findings, new_findings == 1 ? "" : "s");
  if (new_findings == 0)
    headline = !sound               ? "inconclusive"
               : lowering_only      ? "lowering only"
               : known_findings > 0 ? "nothing new"
                                    : "no failures";
  if (known_findings > 0) headline += fmt::format(", {} known", known_findings);
  return {{"name", backend.name},
          {"version", backend.version},
          {"device", backend.device},
          {"headline", headline},
          {"state", new_findings > 0                                      ? "fail"
                    : !sound || !computed                                 ? "none"
                    : known_findings > 0 || counts[Verdict::kAllowed] > 0 ? "part"
                                                                          : "pass"},
          {"variants", backend.variants},
          {"total", WithCommas(counts.Total())},
          {"pass", WithCommas(counts[Verdict::kPass])},
          {"allowed", WithCommas(counts[Verdict::kAllowed])},
          {"rejected", WithCommas(counts[Verdict::kRejected])},
          {"gaps", GapsOf(backend, results)},
          {"profile_table", ProfileTableOf(backend, results)},
          {"fallback", WithCommas(counts[Verdict::kFallback])},
          {"unsupported", WithCommas(counts[Verdict::kUnsupported])},
          {"known", WithCommas(known)},
          {"failed", WithCommas(counts.Failures() - known)},
          {"harness_errors", WithCommas(counts[Verdict::kHarnessError])},
          {"implementation_count", backend.implementations.size()},
          {"findings", FindingsOf(backend, results)}};
}

}  // namespace

std::string WithCommas(int64_t count) { return fmt::to_string(fmt::group_digits(count)); }

std::vector<std::string> GapsOf(const BackendResults& backend, const Results& results) {
  const Counts& counts = backend.counts;
  std::vector<std::string> gaps = {
      fmt::format("not checked: {} of {} cases",
                  WithCommas(counts[Verdict::kUnsupported] + counts[Verdict::kFallback] +
                             counts[Verdict::kHarnessError]),
                  WithCommas(counts.Total()))};
  if (results.model) {
    gaps = {fmt::format("checked {} of {} convolutions", results.CheckedLayers(backend.name).size(),
                        results.model->layers.size())};
    if (const auto doubt = results.DoubtOf(backend)) gaps.push_back(*doubt);
  }
  std::ranges::move(ProfileGapsOf(backend), std::back_inserter(gaps));
  const auto add_variants = [&](std::string_view what, const std::vector<std::string>& variants) {
    const size_t shown = std::min(variants.size(), kVariantsNamed);
    if (variants.empty()) return;
    std::string& gap = gaps.emplace_back(what);
    if (variants.size() == backend.variants.size()) return;
    gap += fmt::format(" on {}", fmt::join(std::span(variants).first(shown), "; "));
    if (shown < variants.size())
      gap += fmt::format("; and {} more variants", variants.size() - shown);
  };
  std::vector<std::string> lowering;
  for (const auto& [variant, tally] : backend.by_variant) {
    if (tally.lowering_only && tally.executed > 0) lowering.push_back(variant);
  }
  add_variants("lowering only", lowering);
  if (!results.model) add_variants("nothing executed", backend.IdleVariants());
  int64_t unverified = 0;
  for (const Finding& finding : results.findings)
    unverified += finding.known && finding.backend == backend.name ? finding.unverified : 0;
  if (unverified > 0)
    gaps.push_back(fmt::format("excused but unverified: {} failures", WithCommas(unverified)));
  return gaps;
}

Json ViewOf(const Results& results) {
  Json backends = Json::array();
  for (const BackendResults& backend : results.backends)
    backends.push_back(BackendView(backend, results));
  Json fixed = Json::array();
  for (const KnownCheck& check : results.known_issues) {
    if (check.status == KnownStatus::kFixed)
      fixed.push_back({{"id", check.id}, {"reason", check.reason}});
  }
  std::vector<std::string> missing;
  for (const Shard& shard : results.MissingShards()) missing.push_back(FormatShard(shard));
  std::vector<std::string> unfinished;
  for (const Shard& shard : results.UnfinishedShards()) unfinished.push_back(FormatShard(shard));
  std::set<uint64_t> seeds;
  for (const Sitting& sitting : results.sittings) seeds.insert(sitting.seed);
  const bool is_fuzz = results.command == "fuzz";
  return {{"title", results.model ? "Check of " + results.model->name
                    : is_fuzz     ? "Fuzzing report"
                                  : "Conformance report"},
          {"label", is_fuzz || results.model ? "convfuzz" : "conv conformance"},
          {"command", results.command},
          {"suite", results.suite},
          {"seeds", is_fuzz ? fmt::to_string(fmt::join(seeds, ", ")) : ""},
          {"cpu", results.Cpus()},
          {"seconds", fmt::format("{:.0f}", results.Seconds())},
          {"complete", results.complete},
          {"unfinished_shards", fmt::to_string(fmt::join(unfinished, ", "))},
          {"missing_shards", fmt::to_string(fmt::join(missing, ", "))},
          {"backends", backends},
          {"fixed", fixed}};
}

}  // namespace convfuzz

#include "reports/heat_map.h"

#include <algorithm>

#include "harness/case/traits.h"
#include "harness/generate/generator.h"
#include "reports/run_view.h"

namespace convfuzz {
namespace {

constexpr size_t kTypes = static_cast<size_t>(DType::kInt32);

// A bug fails cases with all sorts of traits, so only those that it needs are marked as wrong.
bool IsBlamed(size_t trait, const std::string& backend, const Results& results) {
  return std::ranges::any_of(results.findings, [&](const Finding& finding) {
    if (finding.backend != backend || finding.fixed || !IsFailure(finding.signature.kind))
      return false;
    // Without a trigger, nothing is known to be innocent.
    if (!finding.triaged && !finding.known) return TraitsOf(finding.minimal).test(trait);
    if (!finding.trigger.condition.traits.present.test(trait)) return false;
    // A common trait that only leads to the implementation would paint half of the map.
    return finding.facets.empty() || finding.facets[0].core.none() ||
           finding.facets[0].core.test(trait) || Rarity(trait) > 2;
  });
}

Json CellOf(const Counts& counts, bool blamed, const std::string& link) {
  const int64_t total = counts.Total();
  if (total == 0) return {{"state", "empty"}};
  const int64_t failed = counts.Failures();
  const int64_t passed = counts[Verdict::kPass];
  const int64_t fallback = counts[Verdict::kFallback];
  const int64_t allowed = counts[Verdict::kAllowed];
  const int64_t rejected = counts[Verdict::kRejected];
  const bool is_wrong = failed > 0 && (blamed || passed + allowed + rejected == 0);
  std::string text = passed > 0     ? "✓ " + WithCommas(passed)
                     : allowed > 0  ? "≈ " + WithCommas(allowed)
                     : fallback > 0 ? "↩ " + WithCommas(fallback)
                     : rejected > 0 ? "⊘ " + WithCommas(rejected)
                                    : "–";
  if (is_wrong)
    text = fmt::format("✕ {} of {}", WithCommas(failed),
                       WithCommas(total - counts[Verdict::kUnsupported]));
  return {
      {"state", is_wrong      ? "fail"
                : passed > 0  ? "pass"
                : allowed > 0 ? "part"
                              : "none"},
      {"text", text},
      {"aside", failed > 0 && !is_wrong ? fmt::format("({} ✕)", WithCommas(failed)) : ""},
      {"link", link},
      {"detail",
       fmt::format("{} pass, {} fail, {} allowed, {} rejected, {} fallback, {} unsupported", passed,
                   failed, allowed, rejected, fallback, counts[Verdict::kUnsupported])}};
}

template <typename Cell>
Json Table(const std::vector<std::string>& columns, Cell cell) {
  Json rows = Json::array();
  for (size_t trait = 0; trait < AllTraits().size(); ++trait) {
    Json cells = Json::array();
    for (size_t column = 0; column < columns.size(); ++column) cells.push_back(cell(trait, column));
    if (std::ranges::all_of(cells, [](const Json& c) { return c["state"] == "empty"; })) continue;
    rows.push_back({{"trait", AllTraits()[trait].name},
                    {"meaning", AllTraits()[trait].meaning},
                    {"cells", cells}});
  }
  return {{"columns", columns}, {"rows", rows}};
}

}  // namespace

Json HeatMapOf(const BackendResults& backend, const Results& results) {
  const auto names = NamesOf(DType{});
  return Table({names.begin(), names.begin() + kTypes}, [&](size_t trait, size_t type) {
    return CellOf(backend.traits[trait][type], IsBlamed(trait, backend.name, results),
                  fmt::format("#{},dtype={}", AllTraits()[trait].name, names[type]));
  });
}

Json HeatMapOf(const Results& results) {
  std::vector<std::string> names;
  names.reserve(results.backends.size());
  for (const BackendResults& backend : results.backends) names.push_back(backend.name);
  return Table(names, [&](size_t trait, size_t index) {
    Counts counts;
    for (const Counts& of_type : results.backends[index].traits[trait]) counts += of_type;
    return CellOf(counts, IsBlamed(trait, names[index], results),
                  fmt::format("backends/{}.html#{}", names[index], AllTraits()[trait].name));
  });
}

}  // namespace convfuzz

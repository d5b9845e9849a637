#include "reports/pages.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "reports/finding_view.h"
#include "reports/heat_map.h"
#include "reports/model_view.h"
#include "reports/render.h"
#include "reports/run_view.h"

namespace convfuzz {

extern const std::string_view kBackendHtml, kCasesScript, kFindingHtml, kFindingsHtml, kHeadHtml,
    kHeatMapHtml, kModelHtml, kOverviewHtml, kProfilesHtml, kRunHtml, kStyleSheet;

namespace {

constexpr double kChartWidth = 300;
constexpr double kChartHeight = 100;
constexpr double kLargestCell = 28;
constexpr double kSmallestMark = 3;
constexpr double kPictureWidth = 560;
constexpr double kPictureHeight = 320;

std::string RenderPage(std::string_view page, const Json& view) {
  return RenderMarkup(page, view,
                      {{"head", kHeadHtml},
                       {"style", kStyleSheet},
                       {"run", kRunHtml},
                       {"finding_table", kFindingsHtml},
                       {"trait_table", kHeatMapHtml},
                       {"profiles", kProfilesHtml},
                       {"layer_table", kModelHtml},
                       {"script", kCasesScript}});
}

Json TallyView(const std::map<std::string, int64_t>& tally) {
  std::vector<std::pair<std::string, int64_t>> sorted(tally.begin(), tally.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  Json view = Json::array();
  for (const auto& [name, count] : sorted)
    view.push_back({{"name", name}, {"count", WithCommas(count)}});
  return view;
}

Json ChartsOf(const std::vector<ProgressPoint>& progress) {
  Json charts = Json::array();
  if (progress.size() < 2) return charts;
  const ProgressPoint& last = progress.back();
  for (const auto& [name, field] : {std::pair{"Cases", &ProgressPoint::cases},
                                    std::pair{"Implementations", &ProgressPoint::implementations},
                                    std::pair{"Findings", &ProgressPoint::findings}}) {
    const int64_t top = std::max<int64_t>(1, std::ranges::max(progress, {}, field).*field);
    std::string points;
    for (const ProgressPoint& point : progress) {
      points +=
          fmt::format("{:.1f},{:.1f} ", kChartWidth * point.seconds / std::max(last.seconds, 1e-3),
                      kChartHeight * (1 - static_cast<double>(point.*field) / top));
    }
    charts.push_back({{"name", name},
                      {"points", points},
                      {"last", WithCommas(last.*field)},
                      {"seconds", fmt::format("{:.0f}", last.seconds)}});
  }
  return charts;
}

// What the page's script lists: a run's cases, or for a search its findings' cases. Variants with
// the same outcome are one entry, which keeps 100,000 rows to a few megabytes.
std::string CaseData(const BackendResults& backend, const Results& results) {
  using Key = std::tuple<Verdict, std::string, std::string>;
  std::map<std::string, std::map<Key, std::vector<size_t>>> outcomes;
  const auto index_of = [&](const std::string& variant) {
    return std::ranges::find(backend.variants, variant) - backend.variants.begin();
  };
  for (const Row& row : results.rows) {
    if (row.backend == backend.name)
      outcomes[row.name][{row.verdict, row.reason, row.finding}].push_back(index_of(row.variant));
  }
  Json cases = Json::array();
  const auto add = [&](const std::string& name, const Case& c, const std::string& profile) {
    Json groups = Json::array();
    for (const auto& [key, variants] : outcomes[name]) {
      groups.push_back({Name(std::get<0>(key)), std::get<1>(key), std::get<2>(key), variants});
    }
    std::vector<size_t> traits;
    const TraitSet set = TraitsOf(c);
    for (size_t i = 0; i < set.size(); ++i) {
      if (set[i]) traits.push_back(i);
    }
    if (!groups.empty()) cases.push_back({name, BareCase(c), traits, groups, profile});
  };
  for (const NamedCase& c : results.cases) add(c.name, c.spelled, c.profile);
  for (const Finding& finding : results.findings) {
    if (!results.cases.empty() || finding.backend != backend.name) continue;
    outcomes[finding.id][{finding.signature.kind, finding.reason, finding.id}] = {};
    add(finding.id, finding.minimal, "");
  }
  std::vector<std::string> known;
  for (const Finding& finding : results.findings) {
    if (finding.known) known.push_back(finding.id);
  }
  const Json data = {{"traits", TraitNames(~TraitSet())},
                     {"variants", backend.variants},
                     {"known", known},
                     {"cases", cases}};
  return data.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

// The output as a grid: its last dimension across, and all the others down.
Json PictureOf(const Finding& finding) {
  if (finding.values.empty() || finding.shape.empty() || Elements(finding.shape) <= 0) return false;
  const auto columns = static_cast<double>(finding.shape.back());
  const double rows = Elements(finding.shape) / columns;
  const double dx = std::min(kLargestCell, kPictureWidth / columns);
  const double dy = std::min(kLargestCell, kPictureHeight / rows);
  const auto number = [](double value) { return fmt::format("{:.1f}", value); };
  Json marks = Json::array();
  for (const ComparedValue& value : finding.values) {
    if (!value.wrong() || value.index.size() != finding.shape.size()) continue;
    double row = 0;
    for (size_t dim = 0; dim + 1 < finding.shape.size(); ++dim)
      row = row * finding.shape[dim] + value.index[dim];
    marks.push_back({{"x", number(dx * value.index.back())},
                     {"y", number(dy * row)},
                     {"index", fmt::to_string(value.index)}});
  }
  return {{"width", number(dx * columns + 1)},
          {"height", number(dy * rows + 1)},
          {"dx", number(std::max(dx, kSmallestMark))},
          {"dy", number(std::max(dy, kSmallestMark))},
          {"grid", std::min(dx, dy) >= 2 * kSmallestMark},
          {"shape", fmt::to_string(finding.shape)},
          {"partial", Elements(finding.shape) > std::ssize(finding.values)},
          {"shown", marks.size()},
          {"marks", marks}};
}

}  // namespace

std::string OverviewPage(const Results& results, Json run) {
  run["page_title"] = run["title"];
  run["root"] = ".";
  run["heat_map"] = HeatMapOf(results);
  run["model"] = ModelViewOf(results);
  return RenderPage(kOverviewHtml, run);
}

std::string BackendPage(size_t backend, const Results& results, Json run) {
  const BackendResults& own = results.backends[backend];
  const Json view = run["backends"][backend];
  run.update(view);
  run.update({{"page_title", own.name + ' ' + own.version},
              {"root", ".."},
              {"heat_map", HeatMapOf(own, results)},
              {"implementations", TallyView(own.implementations)},
              {"declined", TallyView(own.declined)},
              {"charts", ChartsOf(own.progress)},
              {"has_cases", !results.cases.empty()},
              {"data", CaseData(own, results)}});
  return RenderPage(kBackendHtml, run);
}

std::string FindingPage(const Finding& finding, const Results& results) {
  Json view = ViewOf(finding, results);
  const std::string link = view["link"];
  view.update({{"page_title", view["title"]},
               {"link_is_web", link.starts_with("https://") || link.starts_with("http://")},
               {"picture", PictureOf(finding)}});
  return RenderPage(kFindingHtml, view);
}

}  // namespace convfuzz

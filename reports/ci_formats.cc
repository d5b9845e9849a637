#include "reports/ci_formats.h"

#include "reports/finding_view.h"
#include "reports/render.h"
#include "reports/run_view.h"
#include "reports/title.h"

namespace convfuzz {

extern const std::string_view kBadgeSvg, kJUnitXml, kSummaryMarkdown;

namespace {

class TestSuite {
 public:
  // `element` is "failure", "error", "skipped", or empty for a pass.
  void Add(const std::string& group, const std::string& name, const std::string& element,
           const std::string& message = "") {
    tests_.push_back(
        {{"group", group}, {"name", name}, {"element", element}, {"message", message}});
    ++counts_[element];
  }

  Json View(const std::string& name) && {
    return {{"backend", name},
            {"total", tests_.size()},
            {"failures", counts_["failure"]},
            {"errors", counts_["error"]},
            {"skipped", counts_["skipped"]},
            {"tests", std::move(tests_)}};
  }

 private:
  Json tests_ = Json::array();
  std::map<std::string, int64_t> counts_;
};

std::string ElementOf(const Finding& finding) {
  return finding.IsNew() ? "failure" : finding.known || finding.fixed ? "skipped" : "error";
}

Json SuiteOf(const BackendResults& backend, const Results& results) {
  TestSuite suite;
  std::set<std::string> with_rows;
  for (const Row& row : results.rows) {
    if (row.backend != backend.name) continue;
    const std::string group = row.backend + ':' + row.variant;
    const std::string message = fmt::format("{}: {}", Name(row.verdict), row.reason);
    if (const Finding* finding = results.Find(row.finding)) {
      with_rows.insert(finding->id);
      suite.Add(group, row.name, ElementOf(*finding),
                fmt::format("{} ({}, {})", message, finding->id, StatusOf(*finding)));
    } else {
      const bool declined = row.verdict <= Verdict::kUnsupported;
      suite.Add(group, row.name,
                row.verdict == Verdict::kPass ? ""
                : declined                    ? "skipped"
                                              : "failure",
                message);
    }
  }
  for (const Finding& finding : results.findings) {
    if (finding.backend != backend.name || with_rows.contains(finding.id)) continue;
    suite.Add(
        backend.name, finding.id, ElementOf(finding),
        fmt::format("{} ({}): {}", TitleOf(finding), StatusOf(finding), BareCase(finding.minimal)));
  }
  if (const auto doubt = results.DoubtOf(backend); doubt || !results.complete) {
    suite.Add(backend.name, results.command, "error",
              results.complete ? *doubt : "the run is not complete");
  } else if (results.rows.empty()) {
    suite.Add(backend.name, results.command, backend.counts[Verdict::kPass] == 0 ? "skipped" : "",
              fmt::to_string(fmt::join(GapsOf(backend, results), "; ")));
  }
  return std::move(suite).View(backend.name);
}

}  // namespace

std::string JobSummary(const Json& run) { return RenderMarkdown(kSummaryMarkdown, run); }

std::string Badge(size_t backend, const Json& run) {
  // Near enough for an 11-pixel sans-serif font; `textLength` does the rest.
  constexpr int kLetter = 6;
  constexpr int64_t kMargin = 8;
  const Json& own = run["backends"][backend];
  const std::string label =
      fmt::format("{}: {}", run["label"].get<std::string>(), own["name"].get<std::string>());
  const std::string message = fmt::format("{} pass, {}", own["pass"].get<std::string>(),
                                          own["headline"].get<std::string>());
  const int64_t left = kLetter * std::ssize(label);
  const int64_t right = kLetter * std::ssize(message);
  return RenderMarkup(kBadgeSvg, {{"label", label},
                                  {"message", message},
                                  {own["state"], true},
                                  {"label_width", left},
                                  {"message_width", right},
                                  {"split", left + 2 * kMargin},
                                  {"message_x", left + 3 * kMargin},
                                  {"width", left + right + 4 * kMargin}});
}

std::string JUnit(const Results& results) {
  Json suites = Json::array();
  for (const BackendResults& backend : results.backends)
    suites.push_back(SuiteOf(backend, results));
  return RenderMarkup(kJUnitXml, {{"suites", std::move(suites)}});
}

}  // namespace convfuzz

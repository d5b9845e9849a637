convfuzz_library(
  reports
  SOURCES ci_formats.cc finding_view.cc heat_map.cc model_view.cc pages.cc profile_view.cc render.cc
          run_folder.cc run_view.cc terminal.cc title.cc
  LINKS convfuzz_conform)
convfuzz_embed(convfuzz_reports kBackendHtml templates/backend.html.mustache)
convfuzz_embed(convfuzz_reports kBadgeSvg templates/badge.svg.mustache)
convfuzz_embed(convfuzz_reports kCasesScript templates/cases.js)
convfuzz_embed(convfuzz_reports kFindingHtml templates/finding.html.mustache)
convfuzz_embed(convfuzz_reports kFindingMarkdown templates/finding.md.mustache)
convfuzz_embed(convfuzz_reports kFindingText templates/finding.txt.mustache)
convfuzz_embed(convfuzz_reports kFindingsHtml templates/findings.html.mustache)
convfuzz_embed(convfuzz_reports kHeadHtml templates/head.html.mustache)
convfuzz_embed(convfuzz_reports kHeatMapHtml templates/heat_map.html.mustache)
convfuzz_embed(convfuzz_reports kJUnitXml templates/junit.xml.mustache)
convfuzz_embed(convfuzz_reports kModelHtml templates/model.html.mustache)
convfuzz_embed(convfuzz_reports kModelText templates/model.txt.mustache)
convfuzz_embed(convfuzz_reports kOverviewHtml templates/overview.html.mustache)
convfuzz_embed(convfuzz_reports kProfilesHtml templates/profiles.html.mustache)
convfuzz_embed(convfuzz_reports kRunHtml templates/run.html.mustache)
convfuzz_embed(convfuzz_reports kStyleSheet templates/style.css)
convfuzz_embed(convfuzz_reports kSummaryMarkdown templates/summary.md.mustache)
convfuzz_embed(convfuzz_reports kWording wording.toml)
convfuzz_test(reports SOURCES title_test.cc LINKS convfuzz_reports)

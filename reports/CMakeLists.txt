convfuzz_library(
  reports
  SOURCES finding_view.cc render.cc run_folder.cc terminal.cc
  LINKS convfuzz_campaign)
convfuzz_embed(convfuzz_reports kFindingMarkdown templates/finding.md.mustache)
convfuzz_embed(convfuzz_reports kFindingText templates/finding.txt.mustache)

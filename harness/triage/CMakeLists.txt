convfuzz_library(
  triage
  SOURCES attribution.cc bounds.cc comparison.cc condition.cc cure.cc evidence.cc facet.cc
          failure.cc finding.cc given_data.cc grouping.cc harm.cc hint.cc
          known_issues.cc known_issues_file.cc ledger.cc
          minimize.cc ordinary.cc prober.cc retrace.cc survey.cc threshold.cc triage.cc trigger.cc
  LINKS convfuzz_check convfuzz_generate convfuzz_toml)
convfuzz_test(
  triage
  SOURCES bounds_test.cc known_issues_test.cc minimize_test.cc ordinary_test.cc threshold_test.cc
          triage_test.cc
  LINKS convfuzz_triage convfuzz_planted convfuzz_testing)

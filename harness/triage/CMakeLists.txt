convfuzz_library(
  triage
  SOURCES comparison.cc finding.cc grouping.cc minimize.cc trigger.cc triage.cc
  LINKS convfuzz_generate convfuzz_worker)

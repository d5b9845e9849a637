convfuzz_library(
  triage
  SOURCES comparison.cc
  LINKS convfuzz_worker)

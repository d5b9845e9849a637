convfuzz_library(
  conform
  SOURCES changes.cc conform.cc pins.cc profiles.cc suite.cc
  LINKS convfuzz_campaign)
# Only for publishing a suite, and for testing what it covers.
convfuzz_library(
  derive
  SOURCES combinations.cc cover.cc derive.cc
  LINKS convfuzz_conform)
convfuzz_test(
  conform
  SOURCES changes_test.cc profiles_test.cc suite_test.cc
  LINKS convfuzz_derive convfuzz_import convfuzz_planted convfuzz_testing)

convfuzz_library(
  conform
  SOURCES changes.cc combinations.cc conform.cc derive.cc pins.cc suite.cc
  LINKS convfuzz_campaign)
convfuzz_test(
  conform
  SOURCES conform_test.cc
  LINKS convfuzz_conform convfuzz_import convfuzz_planted convfuzz_testing)

convfuzz_library(
  check
  SOURCES checker.cc program_for.cc relations.cc
  LINKS convfuzz_oracles convfuzz_run)
convfuzz_test(
  check
  SOURCES checker_test.cc
  LINKS convfuzz_check)

convfuzz_library(
  generate
  SOURCES aspects.cc edits.cc feedback.cc generator.cc repair.cc search.cc
  LINKS convfuzz_case)
convfuzz_test(generate SOURCES generate_test.cc LINKS convfuzz_generate)

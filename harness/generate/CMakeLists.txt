convfuzz_library(
  generate
  SOURCES aspects.cc edits.cc feedback.cc generator.cc invalid_arguments.cc large.cc
          repair.cc search.cc stretch.cc
  LINKS convfuzz_case)
convfuzz_test(generate SOURCES generate_test.cc LINKS convfuzz_generate)

convfuzz_library(
  oracles
  SOURCES chosen_grids.cc diagnose.cc enclosure.cc exact_plan.cc expect.cc fast_reference.cc fill.cc
          judge.cc locate.cc narrow_int8.cc reference.cc reference_oracle.cc relations.cc rounding.cc
          solution.cc
  LINKS convfuzz_worker)
convfuzz_test(
  oracles
  SOURCES expect_test.cc fill_test.cc judge_test.cc reference_test.cc
  LINKS convfuzz_oracles convfuzz_generate convfuzz_import)

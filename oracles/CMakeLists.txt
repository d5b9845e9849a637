convfuzz_library(
  oracles
  SOURCES backward.cc specials.cc blocks.cc chosen_grids.cc compare.cc crop.cc deviation.cc
          diagnose.cc enclosure.cc exact_plan.cc          expect.cc fast_reference.cc fill.cc judge.cc locate.cc narrow_int8.cc projection.cc
          reference.cc rounding.cc solution.cc
  LINKS convfuzz_worker)
# It fills no tensor, so it may fuse a product with its sum.
set_source_files_properties(fast_reference.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
convfuzz_test(
  oracles
  SOURCES backward_test.cc specials_test.cc blocks_test.cc expect_test.cc fill_test.cc reference_test.cc
  LINKS convfuzz_oracles convfuzz_generate convfuzz_import)

convfuzz_backend(
  planted
  FACTORY MakePlantedBackend
  SOURCES arithmetic.cc convolution.cc differentiate.cc evaluate.cc faults.cc injections.cc reach_injections.cc
          planted_backend.cc streaming.cc)

convfuzz_test(
  planted
  SOURCES planted_test.cc reach_test.cc
  LINKS convfuzz_planted convfuzz_generate convfuzz_testing)
if(CONVFUZZ_TESTS)
  add_dependencies(planted_test convfuzz-worker-planted)
endif()

if(NOT EXISTS "${PROJECT_SOURCE_DIR}/fuzzers/worker/main.cc")
  return()
endif()
convfuzz_backend(planted FACTORY MakePlantedBackend
  SOURCES arithmetic.cc convolution.cc evaluate.cc faults.cc injections.cc planted_backend.cc)

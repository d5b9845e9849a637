if(NOT CONVFUZZ_TESTS)
  return()
endif()
convfuzz_library(backend_checks SOURCES backend_checks.cc
                 LINKS convfuzz_testing convfuzz_import GTest::gtest)
target_compile_options(convfuzz_backend_checks PRIVATE -O0)
target_compile_definitions(
  convfuzz_backend_checks PRIVATE CONVFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                  CONVFUZZ_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")

add_subdirectory(libfuzzer)
if(CONVFUZZ_LIBFUZZER)
  return()
endif()

find_package(CLI11 REQUIRED)

convfuzz_library(
  worker_main
  SOURCES worker/worker_main.cc
  LINKS convfuzz_oracles convfuzz_triage CLI11::CLI11)

add_subdirectory(bench)
add_subdirectory(convfuzz)

add_executable(convfuzz-make-suite suite/main.cc)
target_link_libraries(convfuzz-make-suite PRIVATE convfuzz_conform)

if(CONVFUZZ_TESTS)
  convfuzz_library(testing SOURCES testing/test_rig.cc LINKS convfuzz_oracles)
  target_compile_definitions(convfuzz_testing PRIVATE CONVFUZZ_BIN_DIR="${CONVFUZZ_BIN_DIR}")
endif()

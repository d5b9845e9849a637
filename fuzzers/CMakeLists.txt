add_subdirectory(libfuzzer)
if(CONVFUZZ_COMMAND)
  add_subdirectory(parsers)
endif()
if(CONVFUZZ_LIBFUZZER)
  return()
endif()

find_package(CLI11 REQUIRED)

convfuzz_library(
  worker_main
  SOURCES worker/worker_main.cc
  LINKS convfuzz_triage $<BUILD_INTERFACE:CLI11::CLI11>)

if(NOT CONVFUZZ_COMMAND)
  return()
endif()

find_package(mimalloc REQUIRED)

add_subdirectory(bench)
add_subdirectory(convfuzz)

add_executable(convfuzz-make-suite suite/main.cc)
target_link_libraries(convfuzz-make-suite PRIVATE convfuzz_derive)

if(CONVFUZZ_TESTS)
  convfuzz_library(testing SOURCES testing/test_rig.cc LINKS convfuzz_check)
  target_compile_definitions(convfuzz_testing PRIVATE CONVFUZZ_BIN_DIR="${CONVFUZZ_BIN_DIR}")
endif()

# A test builds the example outside the tree. Here it is only listed, for clang-tidy and editors.
add_library(convfuzz_example OBJECT EXCLUDE_FROM_ALL ../examples/cpp/conv1d.cc)
target_link_libraries(convfuzz_example PRIVATE convfuzz_worker)

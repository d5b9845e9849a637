cmake_minimum_required(VERSION 3.25)
project(convfuzz VERSION 0.1.0 LANGUAGES C CXX)

option(CONVFUZZ_TESTS "Build the tests" ON)
option(CONVFUZZ_COMMAND "Build the command; off, only the workers, as for another machine" ON)
option(CONVFUZZ_LIBFUZZER "Build the libFuzzer targets, under ASan and UBSan (needs clang)" OFF)
set(CONVFUZZ_FUZZING_ENGINE "" CACHE STRING
    "How to link a fuzzing service's engine. CMAKE_CXX_FLAGS then chooses the instrumentation")
set(CONVFUZZ_BIN_DIR "${PROJECT_BINARY_DIR}/bin" CACHE PATH "Where the programs go")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CONVFUZZ_BIN_DIR}")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

# A fused multiply-add would make a seed's tensors depend on the machine.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# libstdc++ 12 warns of its own std::stable_sort under clang 19.
add_compile_options(-Wno-deprecated-declarations)
if(CONVFUZZ_LIBFUZZER)
  # This tree is a second build of the same sources, so each library is compiled as one file.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
if(CONVFUZZ_TESTS)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()

include(cmake/targets.cmake)

add_subdirectory(harness)
add_subdirectory(oracles)
add_subdirectory(backends)
add_subdirectory(reports)
add_subdirectory(fuzzers)

if(CONVFUZZ_COMMAND AND NOT CONVFUZZ_LIBFUZZER)
  include(cmake/install.cmake)
  get_property(workers GLOBAL PROPERTY CONVFUZZ_BACKENDS)
  list(TRANSFORM workers PREPEND convfuzz-worker-)
  add_custom_target(command_and_workers)
  add_dependencies(command_and_workers convfuzz ${workers})
endif()

# How the project's libraries, tests, embedded files and backends become targets.

# convfuzz_library(NAME SOURCES file... [LINKS target...]) defines convfuzz_NAME.
function(convfuzz_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(convfuzz_${name} STATIC ${arg_SOURCES})
  target_include_directories(convfuzz_${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_link_libraries(convfuzz_${name} PUBLIC fmt::fmt ${arg_LINKS})
endfunction()

# convfuzz_test(NAME SOURCES file... [LINKS target...]) defines NAME_test. Its sources see the
# macros CONVFUZZ_SOURCE_DIR, CONVFUZZ_BIN_DIR and CONVFUZZ_SHARED_DIR (outside test data).
function(convfuzz_test name)
  if(NOT CONVFUZZ_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name}_test ${arg_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                "${PROJECT_BINARY_DIR}/tests")
  # Optimizing GoogleTest's macros takes longer than the tests run.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  target_compile_definitions(
    ${name}_test PRIVATE CONVFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                         CONVFUZZ_BIN_DIR="${CONVFUZZ_BIN_DIR}"
                         CONVFUZZ_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST)
endfunction()

# convfuzz_embed(TARGET SYMBOL FILE) compiles FILE's bytes into TARGET. Declare them as
# `namespace convfuzz { extern const std::string_view SYMBOL; }`.
function(convfuzz_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded/${target}/${symbol}.cc")
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DSYMBOL=${symbol}" "-DINPUT=${file}" "-DOUTPUT=${source}" -P
            "${script}"
    DEPENDS "${file}" "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${source}")
endfunction()

# convfuzz_backend(NAME FACTORY function SOURCES file... [LINKS target...]) builds one adapter into
# the library convfuzz_NAME and the program convfuzz-worker-NAME, and lists it for the libFuzzer
# targets. FACTORY names a `std::unique_ptr<convfuzz::Backend> function()` in namespace convfuzz.
function(convfuzz_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FACTORY" "SOURCES;LINKS")
  convfuzz_library(${name} SOURCES ${arg_SOURCES} LINKS convfuzz_worker ${arg_LINKS})
  set_target_properties(convfuzz_${name} PROPERTIES CONVFUZZ_FACTORY ${arg_FACTORY})
  set_property(GLOBAL APPEND PROPERTY CONVFUZZ_BACKENDS ${name})
  if(NOT CONVFUZZ_LIBFUZZER)
    add_executable(convfuzz-worker-${name} "${PROJECT_SOURCE_DIR}/fuzzers/worker/main.cc")
    target_compile_definitions(convfuzz-worker-${name} PRIVATE CONVFUZZ_FACTORY=${arg_FACTORY})
    target_link_libraries(convfuzz-worker-${name} PRIVATE convfuzz_${name} convfuzz_worker_main)
  endif()
endfunction()

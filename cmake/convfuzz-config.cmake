# What `find_package(convfuzz)` gives an adapter's author.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(tomlplusplus)
include("${CMAKE_CURRENT_LIST_DIR}/convfuzz-targets.cmake")

# convfuzz_add_backend(NAME FACTORY function SOURCES file... [LINKS target...]) defines the program
# convfuzz-worker-NAME and, with clang, the libFuzzer target convfuzz-fuzz-NAME. FACTORY names a
# `std::unique_ptr<convfuzz::Backend> function()` in namespace convfuzz.
function(convfuzz_add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FACTORY" "SOURCES;LINKS")
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")

  set(worker convfuzz-worker-${name})
  add_executable(${worker} ${arg_SOURCES} "${here}/main.cc")
  target_compile_features(${worker} PRIVATE cxx_std_23)
  target_compile_definitions(${worker} PRIVATE CONVFUZZ_FACTORY=${arg_FACTORY})
  target_link_libraries(${worker} PRIVATE ${arg_LINKS} convfuzz_worker_main)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    message(STATUS "Leaving out convfuzz-fuzz-${name}: libFuzzer needs clang")
    return()
  endif()

  set(fuzzer convfuzz-fuzz-${name})
  set(declarations "std::unique_ptr<Backend> ${arg_FACTORY}();\n")
  set(entries "{\"${name}\", ${arg_FACTORY}}")
  configure_file("${here}/linked_backends.cc.in" ${fuzzer}.cc @ONLY)
  add_executable(${fuzzer} ${arg_SOURCES} "${CMAKE_CURRENT_BINARY_DIR}/${fuzzer}.cc")
  target_compile_features(${fuzzer} PRIVATE cxx_std_23)
  target_compile_options(${fuzzer} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=undefined
                                           -fsanitize-coverage=inline-8bit-counters,pc-table)
  target_link_libraries(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined ${arg_LINKS}
                                          convfuzz_libfuzzer)
endfunction()

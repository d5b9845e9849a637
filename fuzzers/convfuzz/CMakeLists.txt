add_executable(
  convfuzz
  accept.cc backends.cc catalog.cc check_adapter.cc check_export.cc check_model.cc check_shapes.cc
  compare.cc configure.cc conform.cc fuzz.cc import.cc main.cc minimize.cc nightly.cc prune.cc reference.cc replay.cc
  report.cc repro.cc run.cc traits.cc)
# A case takes hundreds of small allocations. Workers keep glibc's allocator, whose checks show a
# library's damage to the heap.
target_link_libraries(convfuzz PRIVATE mimalloc convfuzz_import convfuzz_model convfuzz_reports
                                       CLI11::CLI11)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS CONVFUZZ_VERSION="${PROJECT_VERSION}")

# The command looks for the Python workers and the suites beside its own folder.
cmake_path(GET CONVFUZZ_BIN_DIR PARENT_PATH prefix)
file(MAKE_DIRECTORY "${prefix}/share/convfuzz")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/backends/python" "${prefix}/share/convfuzz/python" SYMBOLIC)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/corpus/conformance" "${prefix}/share/convfuzz/conformance"
     SYMBOLIC)

convfuzz_test(
  command
  SOURCES adoption_test.cc check_test.cc conform_test.cc fuzz_test.cc import_test.cc known_test.cc
          nightly_test.cc repro_test.cc services_test.cc
  LINKS convfuzz_campaign convfuzz_planted convfuzz_testing)
if(CONVFUZZ_TESTS)
  add_executable(check_test_worker check_test_worker.cc)
  set_target_properties(check_test_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                     "${PROJECT_BINARY_DIR}/tests")
  target_link_libraries(check_test_worker PRIVATE convfuzz_worker_main)
  add_dependencies(command_test check_test_worker)
  target_compile_definitions(command_test PRIVATE CONVFUZZ_BUILD_DIR="${PROJECT_BINARY_DIR}"
                                                  CONVFUZZ_CXX="${CMAKE_CXX_COMPILER}")
endif()

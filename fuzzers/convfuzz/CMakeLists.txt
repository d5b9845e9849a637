add_executable(
  convfuzz
  accept.cc backends.cc catalog.cc compare.cc conform.cc fuzz.cc import.cc main.cc minimize.cc
  prune.cc reference.cc replay.cc report.cc repro.cc run.cc traits.cc)
target_link_libraries(convfuzz PRIVATE convfuzz_import convfuzz_oracles convfuzz_reports CLI11::CLI11)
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
  SOURCES conform_test.cc fuzz_test.cc repro_test.cc
  LINKS convfuzz_campaign convfuzz_planted convfuzz_testing)

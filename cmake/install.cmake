# What `cmake --install` puts in place. The wheel takes the component `command`.
include(CMakePackageConfigHelpers)

# The command finds its workers beside it, and the rest at ../share/convfuzz.
install(TARGETS convfuzz convfuzz-worker-planted DESTINATION bin COMPONENT command)
install(PROGRAMS ci/nightly DESTINATION bin RENAME convfuzz-nightly COMPONENT command)
install(DIRECTORY corpus/conformance DESTINATION share/convfuzz COMPONENT command)
install(DIRECTORY backends/python/convfuzz DESTINATION share/convfuzz/python COMPONENT command
        REGEX "(_test\\.py|conftest\\.py|__pycache__)$" EXCLUDE)

get_property(backends GLOBAL PROPERTY CONVFUZZ_BACKENDS)
list(REMOVE_ITEM backends planted)
foreach(backend IN LISTS backends)
  install(TARGETS convfuzz-worker-${backend} DESTINATION bin COMPONENT workers)
endforeach()
install(FILES corpus/known-issues.toml DESTINATION share/convfuzz COMPONENT workers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(libraries case check format generate guard libfuzzer nodes oracles process run system tensor toml
              triage wire worker worker_main)
list(TRANSFORM libraries PREPEND convfuzz_)
install(TARGETS ${libraries} EXPORT convfuzz DESTINATION lib/convfuzz
        INCLUDES DESTINATION include/convfuzz)
install(DIRECTORY harness/nodes DESTINATION include/convfuzz/harness FILES_MATCHING PATTERN *.h)
foreach(header
        harness/case/case.h harness/case/graph.h harness/case/problem.h harness/case/traits.h
        harness/format/names.h harness/format/schema.h harness/guard/guard_side.h
        harness/guard/guarded_buffer.h harness/tensor/admitted.h harness/tensor/dims.h
        harness/tensor/dtype.h harness/tensor/tensor.h harness/tensor/view.h
        harness/case/invalid.h harness/worker/backend.h
        harness/worker/guarded_tensor.h harness/worker/options.h
        fuzzers/libfuzzer/linked_backends.h fuzzers/worker/worker_main.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION include/convfuzz/${folder})
endforeach()
write_basic_package_version_file(convfuzz-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT convfuzz FILE convfuzz-targets.cmake DESTINATION lib/cmake/convfuzz)
install(FILES cmake/convfuzz-config.cmake "${PROJECT_BINARY_DIR}/convfuzz-config-version.cmake"
              fuzzers/libfuzzer/linked_backends.cc.in fuzzers/worker/main.cc
        DESTINATION lib/cmake/convfuzz)

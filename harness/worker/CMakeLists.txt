convfuzz_library(
  worker
  SOURCES crash_report.cc fork_server.cc frame.cc guarded_buffer.cc guarded_tensor.cc host.cc
          in_process.cc options.cc packed.cc process.cc replies.cc requests.cc selection.cc serve.cc
          tensor_wire.cc worker_runner.cc
  LINKS convfuzz_case)

if(CONVFUZZ_TESTS)
  add_executable(unruly_worker unruly_worker.cc)
  set_target_properties(unruly_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 "${PROJECT_BINARY_DIR}/tests")
  target_compile_options(unruly_worker PRIVATE -O0)
  target_link_libraries(unruly_worker PRIVATE convfuzz_worker Threads::Threads)

  convfuzz_test(worker SOURCES worker_test.cc LINKS convfuzz_worker)
  target_compile_definitions(worker_test PRIVATE UNRULY_WORKER="$<TARGET_FILE:unruly_worker>")
  add_dependencies(worker_test unruly_worker)
endif()

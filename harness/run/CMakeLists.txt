convfuzz_library(
  run
  SOURCES budget.cc in_process.cc runner.cc streamed.cc worker_runner.cc
  LINKS convfuzz_process)

if(CONVFUZZ_TESTS)
  add_executable(unruly_worker unruly_worker.cc)
  set_target_properties(unruly_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 "${PROJECT_BINARY_DIR}/tests")
  target_compile_options(unruly_worker PRIVATE -O0)
  target_link_libraries(unruly_worker PRIVATE convfuzz_wire Threads::Threads)

  convfuzz_test(run SOURCES worker_test.cc LINKS convfuzz_run)
  target_compile_definitions(run_test PRIVATE UNRULY_WORKER="$<TARGET_FILE:unruly_worker>")
  add_dependencies(run_test unruly_worker)
endif()

if(NOT TARGET convfuzz_xnnpack OR NOT TARGET convfuzz_onednn)
  return()
endif()

add_executable(convfuzz-bench main.cc planted.cc reference.cc timed_worker.cc transport.cc)
target_link_libraries(convfuzz-bench PRIVATE convfuzz_generate convfuzz_onednn convfuzz_check
                                             convfuzz_planted convfuzz_xnnpack)

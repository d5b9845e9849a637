convfuzz_library(
  worker
  SOURCES guarded_buffer.cc guarded_tensor.cc options.cc
  LINKS convfuzz_case)

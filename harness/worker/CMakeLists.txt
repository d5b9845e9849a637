convfuzz_library(
  worker
  SOURCES guarded_tensor.cc options.cc selection.cc session.cc
  LINKS convfuzz_case convfuzz_guard)

convfuzz_library(
  worker
  SOURCES crash_report.cc frame.cc guarded_buffer.cc guarded_tensor.cc in_process.cc options.cc
          process.cc replies.cc requests.cc selection.cc serve.cc tensor_wire.cc worker_runner.cc
  LINKS convfuzz_case)

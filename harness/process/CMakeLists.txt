convfuzz_library(
  process
  SOURCES fork_server.cc process.cc
  LINKS convfuzz_wire)

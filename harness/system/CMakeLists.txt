convfuzz_library(system SOURCES files.cc host.cc)

convfuzz_library(guard SOURCES guarded_buffer.cc)

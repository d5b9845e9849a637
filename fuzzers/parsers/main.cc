// Compiled once per parser, with CONVFUZZ_PARSER naming it.
#include <cstdint>

#include "fuzzers/parsers/parsers.h"

// Protobuf's library is not instrumented, and shares containers with code that is.
extern "C" const char* __asan_default_options() { return "detect_container_overflow=0"; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  convfuzz::FeedParser(CONVFUZZ_PARSER, {reinterpret_cast<const char*>(data), size});
  return 0;
}

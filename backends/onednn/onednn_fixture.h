// Runs each test on every version of oneDNN that is built.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "backends/testing/backend_checks.h"

namespace convfuzz {

// The lowest cap runs the same code on every machine.
#ifdef __x86_64__
inline const std::string kIsa = "isa=sse41";
#else
inline const std::string kIsa = "isa=native";
#endif

#ifdef CONVFUZZ_HAS_ONEDNN3
inline constexpr std::array kBackends = {"onednn", "onednn3"};
#else
inline constexpr std::array kBackends = {"onednn"};
#endif

class OneDnn : public testing::TestWithParam<const char*> {
 protected:
  static TestWorker Worker(const std::string& options) {
    return TestWorker(GetParam(), kIsa + "," + options);
  }

  TestWorker worker_{GetParam(), kIsa};
};

}  // namespace convfuzz

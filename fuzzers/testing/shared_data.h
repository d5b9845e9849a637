// Outside test data lies in ../shared, which a user's checkout may lack.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

// Skips the test unless `present`. Under .ci/run, where the data must be there, it fails the test.
#define CONVFUZZ_NEED_SHARED(present)                                                              \
  if (!(present)) {                                                                                \
    ASSERT_EQ(std::getenv("CONVFUZZ_NEEDS_SHARED"), nullptr) << "no " CONVFUZZ_SHARED_DIR " data"; \
    GTEST_SKIP() << "data in " CONVFUZZ_SHARED_DIR " is absent";                                   \
  }

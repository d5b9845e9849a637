#include "harness/triage/threshold.h"

#include <gtest/gtest.h>

#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

Case PastFourGibibytes() {
  return ParseCase(R"({"inputs": [[1, 16, 36000, 2048]], "out_channels": 1, "kernel": 1})");
}

TEST(Threshold, NamesThePowerOfTwoPastWhichACaseFails) {
  const auto [failing, contrast] = FindThreshold(PastFourGibibytes(), [](const Case& c) {
    return Elements(c.inputs[0]) * 4 > int64_t{1} << 31;
  });
  EXPECT_EQ(failing.inputs[0], (Dims{1, 16, 16385, 2048}));
  EXPECT_EQ(contrast->trait, "size=huge");
  EXPECT_EQ(contrast->change,
            "fails with a tensor of 2^31 + 131072 bytes (2^29 + 32768 elements); passes with 2^31 "
            "bytes (2^29 elements)");
}

TEST(Threshold, IsNoneIfASmallCaseFailsToo) {
  const auto [failing, contrast] =
      FindThreshold(PastFourGibibytes(), [](const Case&) { return true; });
  EXPECT_FALSE(contrast || IsStreamed(failing));
}

}  // namespace
}  // namespace convfuzz

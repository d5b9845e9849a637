#include "harness/case/invalid.h"

#include <gtest/gtest.h>

#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

Case WithInvalid(const std::string& keys) {
  return ParseCase(
      R"({"inputs": [[1, 4, 8, 8]], "out_channels": 4, "kernel": 3, "bias": true, "invalid": {)" +
      keys + "}}");
}

TEST(Invalid, WhatNoReadingMakesAConvolutionIsMeaningless) {
  for (const char* keys :
       {R"("groups": 0)", R"("groups": 3)", R"("stride": [1, -1])", R"("dilation": [])",
        R"("padding": [1, 1, 1])", R"("kernel": 0)", R"("weight_shape": [4, 4])",
        R"("weight_shape": [4, 5, 3, 3])", R"("bias_shape": [5])", R"("input_shape": [8, 8])",
        R"("dilation": 9223372036854775807)"}) {
    EXPECT_TRUE(IsMeaningless(WithInvalid(keys))) << keys;
  }
}

TEST(Invalid, WhatSomeApiCouldTakeIsNot) {
  for (const char* keys :
       {R"("stride": 4294967296)", R"("padding": -1)", R"("input_shape": [4, 8, 8])",
        R"("bias_shape": [1])", R"("weight_shape": [4, 4, 2, 2])"}) {
    EXPECT_FALSE(IsMeaningless(WithInvalid(keys))) << keys;
  }
}

TEST(Invalid, OnlyAnEnormousStrideHasAValidEquivalent) {
  EXPECT_EQ(ValidEquivalent(WithInvalid(R"("stride": [4294967296, 2])"))->stride,
            PerAxis::List({1 << 24, 2}));
  EXPECT_FALSE(ValidEquivalent(WithInvalid(R"("stride": 0)")) ||
               ValidEquivalent(WithInvalid(R"("padding": -1)")));
}

TEST(Invalid, AStrideThatWouldChangeAnAutomaticPaddingHasNone) {
  Case c = ParseCase(R"({"inputs": [[1, 1, 2]], "out_channels": 1, "kernel": 3,
                         "padding": "same_upper", "invalid": {"stride": 2147483648}})");
  EXPECT_FALSE(ValidEquivalent(c));
  c.kernel = PerAxis::Scalar(1);
  EXPECT_TRUE(ValidEquivalent(c));
}

}  // namespace
}  // namespace convfuzz

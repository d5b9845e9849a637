#include <fmt/format.h>
#include <gtest/gtest.h>

#include "harness/case/case_file.h"
#include "oracles/expect.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

constexpr double kInf = HUGE_VAL;

ExpectedTensor OfPairs(std::string_view weight, std::string_view then,
                       const Numerics& numerics = {}) {
  return Predict(Fill(ParseCase(fmt::format(
                     R"({{"inputs": [[2, 1, 7]], "out_channels": 1, "kernel": 2, "then": [{}],
      "tensors": {{"weight": {}, "inputs": [[1, "inf", "-inf", 2, 3, "nan", 4, 1, 1, 1, 1, 1, 1, 1]]}}}})",
                     then, weight))),
                 numerics)
      .expected[0][0];
}

bool AdmitsOnly(const ExpectedTensor& y, size_t i, std::vector<double> right) {
  return std::ranges::all_of(
      std::vector<double>{NAN, kInf, -kInf, 0, 1, 5, 6, 7}, [&](double value) {
        return y.Admits(i, value) ==
               std::ranges::any_of(right, [&](double own) { return IsSameValue(own, value); });
      });
}

TEST(Specials, ShowInEveryWindowThatHoldsOneAndInNoOther) {
  const ExpectedTensor y = OfPairs("[1, 1]", "");
  const std::vector<double> right = {kInf, NAN, -kInf, 5, NAN, NAN};
  for (size_t i = 0; i < right.size(); ++i) EXPECT_TRUE(AdmitsOnly(y, i, {right[i]})) << i;
  EXPECT_TRUE(AdmitsOnly(OfPairs("[1, -1]", ""), 0, {-kInf}));
  EXPECT_TRUE(AdmitsOnly(OfPairs("[1, -1]", ""), 1, {kInf}));
}

TEST(Specials, MayBeSkippedWhereTheyMeetAZeroWeight) {
  const ExpectedTensor y = OfPairs("[1, 0]", "");
  EXPECT_TRUE(AdmitsOnly(y, 0, {NAN, 1}));
  EXPECT_TRUE(AdmitsOnly(y, 1, {NAN, kInf}));
}

TEST(Specials, GoThroughAClampUnlessItIsDeclaredToDropNan) {
  const ExpectedTensor y = OfPairs("[1, 1]", R"("relu6")");
  EXPECT_TRUE(AdmitsOnly(y, 0, {6}) && AdmitsOnly(y, 1, {NAN}) && AdmitsOnly(y, 2, {0}));
  EXPECT_TRUE(AdmitsOnly(OfPairs("[1, 1]", R"("relu")", {.clamp_drops_nan = true}), 1, {NAN, 0}));
}

TEST(Specials, SpreadOnlyOverTheirOwnImageWhereThatIsDeclared) {
  const ExpectedTensor y = OfPairs("[1, 1]", "", {.spreads_special = true});
  EXPECT_TRUE(y.Admits(3, NAN));
  EXPECT_FALSE(y.Admits(6, NAN) || y.Admits(6, 3));
}

}  // namespace
}  // namespace convfuzz

// `convfuzz backends --check`, on adapters that are right or wrong in one way each.
#include "fuzzers/convfuzz/command_rig.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;

class CheckCommand : public CommandTest {
 protected:
  std::string Check(int code, const std::string& quirks) {
    return Expect(code, "QUIRKS='" + quirks +
                            "' convfuzz backends --check --worker \"'" CONVFUZZ_BUILD_DIR
                            "/tests/check_test_worker'\"");
  }
};

TEST_F(CheckCommand, ApprovesACorrectAdapter) {
  for (const std::string quirks : {"", "narrow"})
    EXPECT_THAT(Check(0, quirks), HasSubstr("no fault"));
}

TEST_F(CheckCommand, ApprovesACorrectWinogradAdapter) {
  for (const std::string quirks :
       {"winograd_variant", "winograd_operator", "winograd_variant wide"}) {
    EXPECT_THAT(Check(0, quirks), HasSubstr("no fault"));
  }
}

TEST_F(CheckCommand, FindsTheFirstInputsGeometryUsedForAll) {
  for (const std::string kind : {"", " narrow"}) {
    EXPECT_THAT(Check(1, "first_padding" + kind),
                HasSubstr("wrong_values on several_shapes/same_upper"));
    EXPECT_THAT(Check(1, "first_output_padding" + kind),
                HasSubstr("wrong_shape on several_shapes/output_padding"));
    EXPECT_THAT(Check(1, "first_size" + kind), HasSubstr("wrong_shape on several_shapes/sizes"));
    EXPECT_THAT(Check(1, "first_batch" + kind), HasSubstr("wrong_shape on several_shapes/batches"));
  }
}

TEST_F(CheckCommand, FindsAnExportThatDoesNotJudgeEachInput) {
  EXPECT_THAT(Check(3, "export_fails"), HasSubstr("the program for a passing case fails"));
  EXPECT_THAT(Check(3, "export_skips_first winograd_variant wide"), HasSubstr("for input 1 of"));
  EXPECT_THAT(Check(3, "export_skips_later"), testing::ContainsRegex("for input [2-9] of"));
}

TEST_F(CheckCommand, ExcusesAnAcceptedBugOfTheLibraryAndNoOther) {
  Write("case.json", kBiasCase);
  Expect(1, "convfuzz minimize case.json --out run" + Planted("bias_dropped@bias"));
  Expect(0, "convfuzz accept run --known known.toml");
  const std::string check = "convfuzz backends --check --known known.toml";
  EXPECT_THAT(Expect(0, check + Planted("bias_dropped@bias")), HasSubstr("known: planted-"));
  EXPECT_THAT(Expect(1, check + Planted("bias_dropped@bias+kernel_flipped@dilated")),
              HasSubstr("dilated"));
}

}  // namespace
}  // namespace convfuzz

// `convfuzz import`, as a user runs it.
#include "fuzzers/convfuzz/command_rig.h"
#include "harness/case/case_file.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;

using ImportCommand = CommandTest;

TEST_F(ImportCommand, ImportedLayersRun) {
  Write("list", "mb1ic3ih8oc4kh3n\"first\"\nmb1ic3ih8oc4kh3n\"same\"\ng2mb1ic4iw8oc4kw1\n");
  EXPECT_THAT(Expect(0, "convfuzz import list --out layers"),
              HasSubstr("Imported 3 of 3 convolutions, as 2 distinct"));
  Expect(0, "convfuzz repro layers" + Planted(""));
}

TEST_F(ImportCommand, ASkippedConvolutionIsExit3AndTheRestIsWritten) {
  Write("list", "--dir=FWD_B,BWD_D,BWD_W ic3ih8oc4kh3n\"first\"\n");
  EXPECT_THAT(Expect(3, "convfuzz import list --out layers"), HasSubstr("Imported 1 of 3"));
  EXPECT_TRUE(LoadCase(At("layers/list-first.json")).bias);
  EXPECT_THAT(Expect(0, "convfuzz import list --bare --out bare"), HasSubstr("Imported 3 of 3"));
  Write("list", "--dir=BWD_D ic3ih8oc4kh3\n");
  EXPECT_THAT(Expect(2, "convfuzz import list --out none"), HasSubstr("no convolution"));
  EXPECT_FALSE(exists(At("none")));
}

TEST_F(ImportCommand, TheInstalledOneDnnsLogGivesBackItsCase) {
  Write("case.json", R"({"inputs": [[2, 4, 9, 8]], "out_channels": 6, "kernel": [3, 2], "groups": 2,
      "bias": true, "layout": "channels_last", "weight_layout": "channels_last", "then": ["relu"]})");
  Expect(0,
         "ONEDNN_VERBOSE=2 ONEDNN_VERBOSE_TIMESTAMP=1 convfuzz-worker-onednn --replay case.json "
         "--options isa=native,format=plain,residual=sum,threads=1 >log 2>&1");
  EXPECT_THAT(Expect(0, "convfuzz import log --out layers"), HasSubstr("Imported 1 of 1"));
  Case imported = LoadCase(SortedEntries(At("layers")).at(0));
  imported.note.clear();
  EXPECT_EQ(FormatCase(imported), FormatCase(LoadCase(At("case.json"))));
}

}  // namespace
}  // namespace convfuzz

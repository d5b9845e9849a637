#include "harness/import/import.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "fuzzers/testing/shared_data.h"
#include "harness/case/case_file.h"
#include "harness/import/case_folder.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

class Import : public testing::Test {
 protected:
  ~Import() override { fs::remove_all(folder_); }

  std::vector<std::string> WriteList(std::string_view list) {
    WriteFile(folder_ / "net.txt", list);
    std::vector<std::string> names;
    for (const fs::path& path :
         WriteCases(ImportFile(folder_ / "net.txt", {}).layers, "net.txt", folder_ / "out")) {
      names.push_back(path.lexically_relative(folder_ / "out"));
    }
    return names;
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / ("import" + std::to_string(getpid()));
  const fs::path data_ = fs::path(CONVFUZZ_SHARED_DIR) / "data";
};

TEST_F(Import, WritesEachDistinctConvolutionOnceUnderASafeName) {
  EXPECT_THAT(WriteList("ic1oc1iw4kw1n\"../../Conv/1\"\nic1oc1iw4kw1sw1n\"again\"\nic1oc1iw4kw2"),
              testing::ElementsAre("net-conv_1.json", "net-line_3.json"));
  EXPECT_EQ(LoadCase(folder_ / "out/net-line_3.json").kernel[0], 2);
}

TEST_F(Import, ReusesAnEqualFileAndKeepsADifferentOne) {
  WriteList("ic1oc1iw4kw1na");
  EXPECT_THAT(WriteList("ic1oc1iw4kw1na"), testing::ElementsAre("net-a.json"));
  EXPECT_THAT(WriteList("ic1oc1iw4kw3na"), testing::ElementsAre("net-a-2.json"));
  EXPECT_EQ(LoadCase(folder_ / "out/net-a.json").kernel[0], 1);
}

TEST_F(Import, ErrorsNameTheFile) {
  const auto import = [&] { WriteList("ic1"); };
  EXPECT_THAT(import, testing::ThrowsMessage<InputError>(testing::HasSubstr("net.txt: line 1")));
}

TEST_F(Import, APathThatSaysDeconvIsTransposedUnlessTheOptionDiffers) {
  const fs::path list = folder_ / "deconv/shapes";
  WriteFile(list, "ic1oc1iw4kw3");
  EXPECT_TRUE(ImportFile(list, {}).layers.at(0).conv.value().transposed());
  EXPECT_FALSE(ImportFile(list, {.op = Op::kConv}).layers.at(0).conv.value().transposed());
}

TEST_F(Import, ReadsEveryLayerOfThreeRealModels) {
  CONVFUZZ_NEED_SHARED(fs::exists(data_ / "onnx-models"));
  // The number of convolutions in each published architecture.
  for (const auto& [name, count] : std::map<std::string, size_t>{{"light_resnet50.onnx", 53},
                                                                 {"light_shufflenet.onnx", 49},
                                                                 {"light_squeezenet.onnx", 26}}) {
    const Imported imported = ImportFile(data_ / "onnx-models" / name, {});
    EXPECT_EQ(imported.layers.size(), count) << name;
    for (const Layer& layer : imported.layers)
      EXPECT_TRUE(layer.conv) << layer.conv.error() << name;
  }
}

TEST_F(Import, ReadsEveryLineOfOneDnnsLists) {
  CONVFUZZ_NEED_SHARED(fs::exists(data_ / "benchdnn-shapes"));
  std::vector<std::string> skipped;
  for (const fs::path& list : fs::directory_iterator(data_ / "benchdnn-shapes")) {
    const Imported imported = ImportFile(list, {.batch = 1});
    EXPECT_FALSE(imported.layers.empty()) << list;
    for (const Layer& layer : imported.layers) {
      if (!layer.conv) skipped.push_back(layer.name);
    }
  }
  // Its input of 32 * 192^3 elements is past the limit of a case.
  EXPECT_THAT(skipped, testing::ElementsAre("3d_conv_large_shape:2"));
}

}  // namespace
}  // namespace convfuzz

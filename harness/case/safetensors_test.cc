#include "harness/case/safetensors.h"

#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/format/packed.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

std::string StoredFile(const std::string& tensors, std::string_view data) {
  std::string file;
  Pack(R"({"__metadata__":{"convfuzz_case":"{\"inputs\":[[1,1,2]],\"out_channels\":1,)"
       R"(\"kernel\":2,\"dtype\":\"quint8\"}"},)" +
           tensors + '}',
       file);
  return file += data;
}

TEST(Safetensors, ReadsTheBytesThatTheHeaderPointsAt) {
  const Case c = ParseSafetensors(
      StoredFile(R"("weight":{"dtype":"I8","shape":[1,1,2],"data_offsets":[2,4]},)"
                 R"("input.0":{"dtype":"U8","shape":[1,1,2],"data_offsets":[0,2]})",
                 "\x01\xff\xff\x07"));
  EXPECT_EQ(c.tensors,
            (ExplicitTensors{.weight = {-1, 7}, .inputs = {{1, 255}}, .from_model = true}));
}

TEST(Safetensors, NamesATensorThatDoesNotFitItsCase) {
  for (const auto& [entry, error] : std::map<std::string, std::string>{
           {R"("weight":{"dtype":"U8","shape":[1,1,2],"data_offsets":[0,2]})", "weight.dtype"},
           {R"("weight":{"dtype":"I8","shape":[2],"data_offsets":[0,2]})", "weight.shape"},
           {R"("weight":{"dtype":"I8","shape":[1,1,2],"data_offsets":[2,0]})", "data_offsets"},
           {R"("weight":{"dtype":"I8","shape":[1,1,2],"data_offsets":[1,3]})", "cut short"},
           {R"("bias":{})", "no tensor \"bias\""}}) {
    const std::string file = StoredFile(entry, "ab");
    EXPECT_THAT([&] { ParseSafetensors(file); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(error)));
  }
}

TEST(Safetensors, HoldsEveryTensorOfACaseAndNoPrefixOfItIsOne) {
  const Case c = ParseCase(R"({"inputs": [[1, 1, 2], [1, 1, 1]], "out_channels": 1, "kernel": 1,
      "bias": true, "then": ["relu", "residual_add", "batch_norm"], "tensors": {"weight": [0.5],
      "bias": ["inf"], "inputs": [[1, 2], [3]], "from_model": true,
      "operands": [[], [[4, 5], [6]], [[1], [2], [3], [4]]]}})");
  const std::string file = FormatSafetensors(c);
  EXPECT_EQ(ParseSafetensors(file), c);
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THROW(ParseSafetensors(file.substr(0, size)), InputError) << size;
}

TEST(Safetensors, JsonLeavesOutTheLargeTensorsOfAModel) {
  Case c = ParseCase(R"({"inputs": [[1, 1, 5000]], "out_channels": 1, "kernel": 1})");
  c.tensors = {.inputs = {std::vector(5000, 1.0)}, .from_model = true};
  EXPECT_TRUE(LacksItsTensors(ParseCase(FormatCase(c))));
  EXPECT_EQ(ParseSafetensors(CaseFile(c).second), c);
}

}  // namespace
}  // namespace convfuzz

#include "harness/case/case_file.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "fuzzers/testing/shared_data.h"
#include "harness/case/graph.h"
#include "harness/case/traits.h"
#include "harness/generate/generator.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kSizes = R"("inputs": [[1, 8, 5, 5]], "out_channels": 4, "kernel": 3)";

const std::string kEveryKey =
    R"({"convfuzz_case":1,"op":"conv_transpose","inputs":[[1,2,2],[0,2,3]],"out_channels":2,)"
    R"("kernel":[1],"stride":2,"dilation":[3],"padding":[[0,1]],)"
    R"("output_padding":{"per_input":[0,[1]]},"groups":2,"bias":true,"dtype":"quint8",)"
    R"("weight_dtype":"qint8","output_dtype":"quint8","quantization":{"per_channel":true,)"
    R"("input_scale":0.5,"input_zero_point":3,"weight_scale":[0.25,2],"weight_zero_point":-1,)"
    R"("bias_scale":0.125,"output_scale":4,"output_zero_point":255},)"
    R"("layout":{"order":"channels_last","input_channel_gap":1,"input_row_gap":2,)"
    R"("output_channel_gap":3},"weight_layout":"channels_first","runtime_weights":true,)"
    R"("before":[{"op":"pad","mode":"reflect","padding":[[1,0]]}],)"
    R"("then":["relu",{"op":"clamp","min":-1.5,"max":2},)"
    R"({"op":"conv","out_channels":4,"kernel":3,"stride":2,"padding":1,"groups":2}],)"
    R"("seed":18446744073709551615,"data":{"mode":"real","sparse_pass":2,"magnitude":3,)"
    R"("full_range":true},"tensors":{"weight":[1,-128],"bias":[3,4],"inputs":[[0,1,2,255],[]]},)"
    R"("guard":"before","note":"é <b> \"\n","found_on":{"backend":"b","options":"a=1",)"
    R"("version":"2","implementation":"jit"}})";

std::string ErrorOf(const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

std::string ErrorIn(const std::string& text) {
  return ErrorOf([&] { ParseCase(text); });
}

TEST(CaseFile, EveryKeyIsWrittenAsItWasRead) {
  EXPECT_EQ(FormatCase(ParseCase(kEveryKey)), kEveryKey);
}

TEST(CaseFile, GeneratedCasesSurviveARoundTrip) {
  Random random(1);
  for (int i = 0; i < 3000; ++i) {
    const Case c = Generate(random);
    ASSERT_TRUE(ParseCase(FormatCase(c)) == c) << FormatCase(c);
  }
}

TEST(CaseFile, DefaultsAreLeftOut) {
  EXPECT_EQ(FormatCase(ParseCase("{" + kSizes + R"(, "stride": 1, "dtype": "f32", "seed": null})")),
            R"({"convfuzz_case":1,"op":"conv","inputs":[[1,8,5,5]],"out_channels":4,"kernel":3})");
}

TEST(CaseFile, AnEditorsHabitsChangeNothing) {
  const Case clean = ParseCase("{" + kSizes + R"(, "stride": 2})");
  EXPECT_TRUE(ParseCase("\xef\xbb\xbf{\r\n\t" + kSizes + ", // why\r\n \"stride\": 2.0}\r\n\r\n") ==
              clean);
}

TEST(CaseFile, ABadValueIsNamedWithItsKey) {
  const std::vector<std::pair<std::string, std::string>> table = {
      {R"("strides": 2)", R"(unknown key "strides")"},
      {R"("quantization": {"scale": 2})", R"(unknown key "quantization.scale")"},
      {R"("kernel": 3)", R"(at key "kernel": it is given twice)"},
      {R"("convfuzz_case": 2, "new": 1)", "a later format needs a later convfuzz"},
      {R"("groups": 3)", "groups is 3, which does not divide 8 input channels"},
      {R"("groups": 8)", "groups is 8, which does not divide 4 output channels"},
      {R"("groups": 0)", "groups has the value 0"},
      {R"("stride": "2")", R"(stride has "2" where it needs an integer)"},
      {R"("stride": 1.5)", "stride has 1.5 where it needs an integer"},
      {R"("stride": [])", "stride has 0 values"},
      {R"("dilation": [1, 1, 1])", "dilation has 3 values, but the inputs have 2 spatial axes"},
      {R"("padding": -16777217)", "padding has the value -16777217"},
      {R"("padding": "SAME")", R"(padding has "SAME" where it needs amounts, "valid")"},
      {R"("padding": [[1, 1]])", "padding has 1 pairs"},
      {R"("padding": [[1], [1]])", "padding has [1] where it needs a pair"},
      {R"("padding": "same", "stride": 2)", R"(use "same_upper")"},
      {R"("op": "conv_transpose", "padding": "same_upper", "stride": 4)", "span 3 at stride 4"},
      {R"("output_padding": 1)", "output_padding needs"},
      {R"("op": "conv_transpose", "stride": 2, "output_padding": 2)", "output_padding is 2"},
      {R"("output_padding": {"per_input": []})", "per_input has 0 entries for 1 inputs"},
      {R"("bias": 1)", "bias has 1 where it needs true or false"},
      {R"("dtype": "int8")", R"(dtype has "int8" where it needs one of f32, f16)"},
      {R"("output_dtype": "qint8")", "output_dtype is qint8, which f32 input cannot give"},
      {R"("dtype": "qint8", "weight_dtype": "f32")", "weight_dtype is f32"},
      {R"("dtype": "qint8", "quantization": {"input_zero_point": 128})", "input_zero_point is 128"},
      {R"("dtype": "qint8", "quantization": {"output_scale": 0})", "output_scale is 0"},
      {R"("dtype": "qint8", "quantization": {"weight_scale": [1, 2]})", "2 values where 4"},
      {R"("then": [{"op": "clamp", "min": 1, "max": 0}])", "min must be below max"},
      {R"("then": ["gelu"])", R"(then has "gelu")"},
      {R"("then": [{"op": "conv", "kernel": 4}])", "then has a conv whose kernel is larger"},
      {R"("before": [{"op": "pad", "mode": "reflect", "padding": 5}])", "reflect padding of 5"},
      {R"("tensors": {"weight": [1]})", "tensors.weight has 1 values where 288 are needed"},
      {R"("tensors": {"bias": [1, 2, 3, 4]})", R"(set "bias": true)"},
      {R"("bias": true, "tensors": {"bias": [1, 2, 3, 1e39]})", "tensors.bias has the value 1e+39"},
      {R"("seed": -1)", "seed has -1"},
      {R"("note": "\u001b[2J", "\u001b[2J": 1)", R"(unknown key "\u001b[2J")"},
  };
  for (const auto& [keys, message] : table) {
    EXPECT_THAT(ErrorIn(fmt::format("{{{}, {}}}", kSizes, keys)), HasSubstr(message));
  }
  EXPECT_EQ(ErrorIn(R"({"inputs": [[1, 1, 1]], "kernel": 1})"), "out_channels is missing");
  EXPECT_THAT(ErrorIn(R"({"inputs": [1, 1, 1]})"),
              HasSubstr("inputs has 1 where it needs a shape"));
  EXPECT_THAT(ErrorIn("[]"), HasSubstr("needs an object"));
  EXPECT_THAT(ErrorIn(std::string("{\0}\0", 4)), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(ErrorIn(std::string(100'000, '[')), HasSubstr("nested over 16 deep"));
}

TEST(CaseFile, SizesThatWouldOverflowAreRejected) {
  const auto error = [](const std::string& shape, const std::string& keys) {
    return ErrorIn(R"({"inputs": [)" + shape + R"(], "out_channels": 1, )" + keys + "}");
  };
  const std::string one = R"("kernel": 1)";
  EXPECT_THAT(error("[1, 1, 18446744073709551617]", one), StartsWith("inputs has"));
  EXPECT_THAT(error("[1, 1, 1e999]", one), HasSubstr(R"(at key "inputs")"));
  // Each of these products is a multiple of 2^64.
  EXPECT_THAT(error("[65536, 1, 65536, 65536, 65536]", one), StartsWith("inputs hold more than"));
  EXPECT_THAT(error("[0, 1, 16777216, 16777216, 16777216]", one), StartsWith("inputs hold more"));
  EXPECT_THAT(error("[1, 1, 1, 1, 1]", R"("kernel": 16777216)"), HasSubstr("weights"));
  EXPECT_THAT(error("[1, 1, 1, 1, 1]", one + R"(, "padding": 16777216)"), HasSubstr("outputs"));
  EXPECT_THAT(error("[1, 1, 1]", R"("kernel": 16777216, "dilation": 16777216)"), HasSubstr("span"));
  EXPECT_THAT(error("[1, 1, 16777216]", R"("kernel": 1000000)"), HasSubstr("multiplications"));
  EXPECT_EQ(error("[8, 1, 16777216]", one), "no error");
}

TEST(CaseFile, EveryTruncationIsAnInputError) {
  for (size_t size = 0; size < kEveryKey.size(); ++size) {
    ASSERT_THAT(ErrorIn(kEveryKey.substr(0, size)), HasSubstr("not valid JSON")) << size;
  }
}

TEST(CaseFile, DamagedTextIsRejectedOrReadAsAWellFormedCase) {
  Random random(2);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string text = kEveryKey;
    text[random.Index(text.size())] = random.PickFrom(std::string_view("0129-[]{},\" e"));
    if (ErrorIn(text) != "no error") continue;
    const Case c = ParseCase(text);
    ASSERT_TRUE(ParseCase(FormatCase(c)) == c && TraitsOf(c).any()) << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 50);
}

TEST(CaseFile, ErrorsNameTheFile) {
  const fs::path folder = fs::path(testing::TempDir()) / ("case" + std::to_string(getpid()));
  const fs::path path = folder / "a.json";
  const auto error = [](const fs::path& file) { return ErrorOf([&] { LoadCase(file); }); };
  EXPECT_EQ(error(path), path.string() + ": No such file or directory");
  WriteFile(path, "{" + kSizes + R"(, "groups": 3})");
  EXPECT_THAT(error(path), StartsWith(path.string() + ": groups is 3"));
  EXPECT_EQ(error(folder), folder.string() + ": Is a directory");
  fs::resize_file(path, kMaxCaseBytes + 1);
  EXPECT_THAT(error(path), StartsWith(path.string() + ": larger than the limit"));
  SaveCase(path, ParseCase(kEveryKey));
  EXPECT_EQ(FormatCase(LoadCase(path)), kEveryKey);
  EXPECT_THROW(WriteFile(path / "below.json", ""), HarnessError);
  fs::remove_all(folder);
}

TEST(CaseFile, TheSharedCasesLoad) {
  const fs::path cases = CONVFUZZ_SHARED_DIR "/cases";
  CONVFUZZ_NEED_SHARED(fs::exists(cases));
  for (const fs::path& path : fs::recursive_directory_iterator(cases)) {
    if (path.extension() == ".json") EXPECT_EQ(ErrorOf([&] { LoadCase(path); }), "no error");
  }
}

}  // namespace
}  // namespace convfuzz

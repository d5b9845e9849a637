#include "backends/reproducer/program.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "backends/reproducer/skeleton.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// Stands where a library would: copies the input, then does the harm that $FAULT names.
constexpr std::string_view kCopy = R"(
const std::string fault = getenv("FAULT");
for (int i = 0; i < 4; i++) output.data[2 * i] = input.data[i];
if (fault == "value") output.data[2] = 9;
if (fault == "unwritten") output.data[2] = output.data[1];
if (fault == "gap") output.data[1] = 0;
if (fault == "margin") output.data[-1] = 0;
if (fault == "input") input.data[0] = 9;
if (fault == "slack") printf("%d", ((volatile char*)input.data)[input.bytes + 15]);
if (fault == "guard") printf("%d", ((volatile char*)input.data)[input.bytes + 16]);
if (fault == "decline") Declined("no");)";

Reproducer CopyingProgram() {
  Problem problem;
  problem.spelled.inputs = {{1, 1, 1}};
  problem.graphs = Resolve(problem.spelled);
  Program program(problem);
  const std::vector<double> values = {0, -1.5, 65504, 0x1p-24};
  std::vector<double> many(1000);
  std::iota(many.begin(), many.end(), -500);
  program.Input("input", Tensor::From(DType::kF16, {2, 2}, values), {1, 2}, {.slack = 16});
  program.Input("large", Tensor::From(DType::kQint16, {1000}, many), {1}, {});
  program.Output("output", DType::kF32, {2, 2}, {2, 4}, {});
  program.Add(kCopy);
  program.Expect("output", {.values = values});
  program.Expect("large", {.values = many, .low = many, .high = std::vector<double>(1000, 499)});
  return std::move(program).Finish({.library = "none"});
}

// One test, since building the program takes longer than all its runs.
TEST(Program, ExitsZeroOnlyForRightValuesAndUntouchedMemory) {
  const fs::path folder = fs::path(testing::TempDir()) / ("program" + std::to_string(getpid()));
  const Reproducer reproducer = CopyingProgram();
  EXPECT_EQ(reproducer.files.size(), 5);
  for (const ExportedFile& file : reproducer.files) WriteFile(folder / file.name, file.content);
  const auto run = [&](const std::string& fault, const std::string& command) {
    const std::string line =
        "cd '" + folder.string() + "' && export FAULT=" + fault + " && " + command + " >log";
    const int status = std::system(line.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  };
  ASSERT_EQ(run("none", reproducer.command), 0);
  EXPECT_EQ(run("slack", "./repro"), 0);
  EXPECT_EQ(run("decline", "./repro"), 0);
  EXPECT_EQ(run("guard", "exec ./repro"), 128 + SIGSEGV);
  for (const auto& [fault, message] :
       std::map<std::string, std::string>{{"value", "output[1][0]: expected 65504, actual 9"},
                                          {"unwritten", "actual nan"},
                                          {"gap", "of output"},
                                          {"margin", "offset -4 of output"},
                                          {"input", "of input"}}) {
    EXPECT_EQ(run(fault, "./repro"), 1) << fault;
    EXPECT_THAT(ReadFile(folder / "log", 4096), HasSubstr(message));
  }
  fs::remove_all(folder);
}

TEST(Program, FailsOnAcceptanceOnlyIfTheArgumentsHaveNoMeaning) {
  const auto source = [](int64_t stride) {
    Problem problem;
    problem.spelled.inputs = {{1, 1, 1}};
    problem.spelled.invalid.stride = PerAxis::Scalar(stride);
    problem.graphs = Resolve(problem.spelled);
    return Program(problem).Finish({.library = "none"}).files[0].content;
  };
  EXPECT_THAT(source(0), HasSubstr("reported no error"));
  EXPECT_THAT(source(int64_t{1} << 32), testing::Not(HasSubstr("reported no error")));
}

TEST(Skeleton, InsertsFieldsVerbatimAndDropsSectionsOfEmptyOnes) {
  EXPECT_EQ(RenderSkeleton("{{a}}{{#b}}x{{/b}}", {{"a", "<&{{b}}"}, {"b", ""}}), "<&{{b}}");
}

TEST(Skeleton, TextCannotLeaveAComment) { EXPECT_EQ(AsComment("a\\\nb\rc"), "// a \n// b c"); }

}  // namespace
}  // namespace convfuzz

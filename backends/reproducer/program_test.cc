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
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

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

Problem ProblemThatShows(Shown shown) {
  Problem problem{.shows = shown};
  problem.spelled.inputs = {{1, 1, 1}};
  problem.graphs = Resolve(problem.spelled);
  problem.inputs.resize(1);
  return problem;
}

Reproducer CopyingProgram(Shown shown = Shown::kAnything) {
  const Problem problem = ProblemThatShows(shown);
  Program program(problem);
  const std::vector<double> values = {0, -1.5, 65504, 0x1p-24};
  std::vector<double> many(1000);
  std::iota(many.begin(), many.end(), -500);
  const Expectation expected = {
      {{.values = values}, {.values = many, .low = many, .high = std::vector<double>(1000, 499)}}};
  program.Write(expected, [&](const Problem& /*part*/) {
    program.Input("input", Tensor::From(DType::kF16, {2, 2}, values), {1, 2}, {.slack = 16});
    program.Input("large", Tensor::From(DType::kQint16, {1000}, many), {1}, {});
    program.Output("output", DType::kF32, {2, 2}, {2, 4}, {});
    program.Add(kCopy);
    program.ExpectAll(0, {"output", "large"});
    return true;
  });
  return std::move(program).Finish({.library = "none"});
}

int ExitCodeOf(const fs::path& folder, const std::string& fault, const std::string& command) {
  const std::string line =
      "cd '" + folder.string() + "' && export FAULT=" + fault + " && " + command + " >log";
  const int status = std::system(line.c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// One test, since building the program takes longer than all its runs.
TEST(Program, ExitsZeroOnlyForRightValuesAndUntouchedMemory) {
  const fs::path folder = fs::path(testing::TempDir()) / ("program" + std::to_string(getpid()));
  const Reproducer reproducer = CopyingProgram();
  EXPECT_EQ(reproducer.files.size(), 4);
  for (const ExportedFile& file : reproducer.files) WriteFile(folder / file.name, file.content);
  const auto run = [&](const std::string& fault, const std::string& command) {
    return ExitCodeOf(folder, fault, command);
  };
  ASSERT_EQ(run("none", reproducer.command), 0);
  EXPECT_EQ(run("slack", "./repro"), 0);
  EXPECT_EQ(run("decline", "./repro"), 0);
  EXPECT_EQ(run("guard", "exec ./repro"), 128 + SIGSEGV);
  for (const auto& [fault, message] :
       std::map<std::string, std::string>{{"value", "element 2: expected 65504 to 65504, actual 9"},
                                          {"unwritten", "actual nan"},
                                          {"gap", "of output"},
                                          {"margin", "offset -4 of output"},
                                          {"input", "of input"}}) {
    EXPECT_EQ(run(fault, "./repro"), 1) << fault;
    EXPECT_THAT(ReadFile(folder / "log", 4096), HasSubstr(message));
  }
  fs::remove_all(folder);
}

TEST(Program, HoldsOnlyTheChecksThatItsFailureNeeds) {
  const auto source = [](Shown shown) { return CopyingProgram(shown).files[0].content; };
  EXPECT_THAT(source(Shown::kOutput), AllOf(HasSubstr("Expect("), Not(HasSubstr("stray write"))));
  EXPECT_THAT(source(Shown::kMemory), AllOf(Not(HasSubstr("Expect(")), HasSubstr("stray write")));
  EXPECT_THAT(source(Shown::kDecline), HasSubstr("Declined(const std::string& what) { Fail("));
}

TEST(Program, FailsWhenARelationDoes) {
  const fs::path folder = fs::path(testing::TempDir()) / ("relation" + std::to_string(getpid()));
  for (const Shown relation : {Shown::kSecondRun, Shown::kUsedOperator}) {
    const Problem problem = ProblemThatShows(relation);
    Program program(problem);
    program.Add("int runs = 0;");
    program.Write({}, [&](const Problem& part) {
      for (size_t run = 0; run < part.inputs.size(); ++run) {
        program.Add("{");
        program.Output("output", DType::kBf16, {1}, {1}, {});
        program.Add("output.Set({double(*getenv(\"FAULT\") == 'y' ? runs++ : 0)});");
        program.ExpectAll(run, {"output"});
        program.Add("}");
      }
      return true;
    });
    const Reproducer reproducer = std::move(program).Finish({.library = "none"});
    WriteFile(folder / "repro.cc", reproducer.files[0].content);
    EXPECT_EQ(ExitCodeOf(folder, "no", reproducer.command), 0);
    EXPECT_EQ(ExitCodeOf(folder, "yes", "./repro"), 1);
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
  EXPECT_THAT(source(int64_t{1} << 32), Not(HasSubstr("reported no error")));
}

TEST(Skeleton, InsertsFieldsVerbatimAndDropsSectionsOfEmptyOnes) {
  EXPECT_EQ(RenderSkeleton("{{a}}{{#b}}x{{/b}}", {{"a", "<&{{b}}"}, {"b", ""}}), "<&{{b}}");
  EXPECT_EQ(RenderSkeleton("{{#a}}\nx\n{{/a}}\n{{#b}}\ny\n{{/b}}\nz", {{"a", "1"}}), "x\nz");
}

TEST(Skeleton, TextCannotLeaveAComment) { EXPECT_EQ(AsComment("a\\\nb\rc"), "// a \n// b c"); }

}  // namespace
}  // namespace convfuzz

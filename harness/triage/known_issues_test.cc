#include "harness/triage/known_issues.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "harness/case/case_file.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string& Entry() {
  static const std::string text = R"(# Why we live with it.
[[issue]]
id = "bias"
backend = "lib"
versions = ["2.6.*"]
kinds = ["wrong_values"]
families = ["gemm"]
trigger = ["bias", "!grouped"]
witness = '{"inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1, "bias": true}'
reason = "dropped"
)";
  return text;
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

// Whether the issue's facets cover a failure on a small case with these keys.
bool Covers(const KnownIssue& issue, const Signature& signature, const std::string& keys,
            const Diagnosis& diagnosis = {}) {
  const Failure failure{
      .spelled = ParseCase(R"({"inputs": [[1, 2, 9]], "kernel": 1, )" + keys + "}"),
      .signature = signature,
      .diagnosis = diagnosis};
  return SeemsExplained(failure, CausesOf({&issue, 1}));
}

constexpr const char* kBiased = R"("out_channels": 2, "bias": true)";
constexpr const char* kGrouped = R"("out_channels": 2, "bias": true, "groups": 2)";

TEST(KnownIssues, AnotherSymptomOrImplementationIsNew) {
  const KnownIssue issue = ParseKnownIssues(Entry()).at(0);
  EXPECT_TRUE(Covers(issue, {Verdict::kWrongValues, "gemm"}, kBiased));
  EXPECT_FALSE(Covers(issue, {Verdict::kCrash, "gemm"}, kBiased));
  EXPECT_FALSE(Covers(issue, {Verdict::kWrongValues, "jit"}, kBiased));
  EXPECT_FALSE(Covers(issue, {Verdict::kWrongValues, "gemm"}, R"("out_channels": 2)"));
  EXPECT_FALSE(Covers(issue, {Verdict::kWrongValues, "gemm"}, kGrouped));
}

TEST(KnownIssues, AnErrorMustFitWhatWasRecorded) {
  const Signature wrong{Verdict::kWrongValues, "gemm"};
  const Marks dropped{{"the bias was dropped"}};
  for (const std::string record : {R"(clue = "the kernel was flipped; or the bias was dropped")",
                                   R"(instead = ["the bias was dropped"])"}) {
    const KnownIssue issue = ParseKnownIssues(Entry() + record).at(0);
    EXPECT_TRUE(Covers(issue, wrong, kBiased, {dropped}));
    EXPECT_FALSE(Covers(issue, wrong, kBiased));
  }
  const KnownIssue placed = ParseKnownIssues(Entry() + R"(where = ["the last channel"])").at(0);
  EXPECT_TRUE(
      Covers(placed, wrong, kBiased, {.where = {{"the last channel", "the first batch item"}}}));
  EXPECT_FALSE(Covers(placed, wrong, kBiased, {.where = {{"the first batch item"}}}));
}

TEST(KnownIssues, HowAProcessDiesCountsOnlyOnAPossibleCase) {
  Facet facet{.kinds = {Verdict::kCrash}};
  facet.deaths = {"died of signal 6 (Aborted)"};
  Failure failure{.signature = {Verdict::kCrash}};
  failure.reason = "died of signal 8 (Floating point exception)";
  EXPECT_FALSE(facet.Fits(failure));
  facet.trigger.traits.present = TraitsNamed(std::array<std::string, 1>{"impossible"});
  EXPECT_TRUE(facet.Fits(failure));
}

TEST(KnownIssues, ATriggerCanHoldAThresholdAndAModulus) {
  const std::string text =
      Replaced(Replaced(Entry(), R"("!grouped")", R"("out_channels >= 65", "out_channels%4==1")"),
               R"("out_channels": 1)", R"("out_channels": 65)");
  const KnownIssue issue = ParseKnownIssues(text).at(0);
  for (const int channels : {61, 65, 66, 69}) {
    EXPECT_EQ(Covers(issue, {Verdict::kWrongValues, "gemm"},
                     fmt::format(R"("bias": true, "out_channels": {})", channels)),
              channels == 65 || channels == 69)
        << channels;
  }
}

TEST(KnownIssues, ApplyOnlyToTheirBackendAndVersions) {
  const KnownIssue issue = ParseKnownIssues(Entry()).at(0);
  EXPECT_TRUE(issue.AppliesTo({"lib", "2.6.3"}));
  EXPECT_FALSE(issue.AppliesTo({"lib", "3.0"}));
  EXPECT_FALSE(issue.AppliesTo({"other", "2.6.3"}));
}

TEST(KnownIssues, OneWithNoTriggerThatIsFlakyExcusesNoSteadyFailure) {
  const std::string text = Replaced(Entry(), R"(["bias", "!grouped"])", "[]\nflaky = true");
  const KnownIssue issue = ParseKnownIssues(text).at(0);
  Finding finding{.signature = {Verdict::kWrongValues, "gemm"},
                  .triaged = true,
                  .minimal = issue.facets[0].witness};
  EXPECT_FALSE(Covers(issue, finding.signature, kBiased));
  EXPECT_FALSE(issue.CoversLoose(finding));
  finding.rate = 0;
  EXPECT_TRUE(issue.CoversLoose(finding));
}

TEST(KnownIssues, AppendingKeepsCommentsAndAnyText) {
  KnownIssue issue = ParseKnownIssues(Entry()).at(0);
  issue.id = "second";
  issue.reason = "it's \"quoted\" \\ '''\n[[issue]]\x1b \xc3\xa9";
  issue.facets.push_back(issue.facets[0]);
  issue.facets[1].kinds = {Verdict::kCrash};
  const std::string text = AppendKnownIssues(Entry(), {&issue, 1});
  EXPECT_TRUE(text.starts_with(Entry()));
  const KnownIssue read = ParseKnownIssues(text).at(1);
  EXPECT_EQ(read.reason, issue.reason);
  EXPECT_EQ(read.facets.at(1).witness, issue.facets[0].witness);
  EXPECT_TRUE(Covers(read, {Verdict::kCrash, "gemm"}, kBiased));
  EXPECT_FALSE(Covers(read, {Verdict::kCrash, "gemm"}, kGrouped));
}

TEST(KnownIssues, OpenAsWindowsSavesThem) {
  std::string saved = "\xef\xbb\xbf";
  for (const char c : Entry()) saved += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(ParseKnownIssues(saved).at(0).reason, "dropped");
}

TEST(KnownIssues, ErrorsNameTheLineAndTheCause) {
  std::string deep_key = "a";
  for (int i = 0; i < 100'000; ++i) deep_key += ".a";
  const std::vector<std::pair<std::string, std::string>> examples = {
      {Replaced(Entry(), "reason", "resaon"), "line 2: unknown key \"resaon\""},
      {Replaced(Entry(), "\"bias\",", "\"biass\","), "\"biass\" is not a trait"},
      {Replaced(Entry(), "\"bias\",", "\"strided\","), "traits that the witness has"},
      {Replaced(Entry(), "!grouped", "batch%0==1"), "is not a bound"},
      {Replaced(Entry(), "!grouped", "width>=3"), "is not a bound"},
      {Replaced(Entry(), "wrong_values", "pass"), "verdicts that fail a run"},
      {Replaced(Entry(), "id = \"bias\"", "id = \"../x\""), "id has \"../x\""},
      {Replaced(Entry(), "\"kernel\": 1", "\"kernel\": 0"), "witness: kernel"},
      {Replaced(Entry(), "[[issue]]", "[issue]"), "write [[issue]]"},
      {Replaced(Entry(), "\"dropped\"", "\"dropped"), "line 10: not valid TOML"},
      {Entry() + Entry(), "is used twice"},
      {"convfuzz_known_issues = 2", "a newer convfuzz"},
      {"a = " + std::string(100'000, '['), "not valid TOML"},
      {deep_key + " = 1", "dots"},
  };
  for (const auto& [text, message] : examples) {
    EXPECT_THAT([&text] { ParseKnownIssues(text); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(KnownIssues, TheShippedFileOpens) {
  EXPECT_GT(LoadKnownIssues(CONVFUZZ_SOURCE_DIR "/corpus/known-issues.toml").size(), 10);
}

}  // namespace
}  // namespace convfuzz

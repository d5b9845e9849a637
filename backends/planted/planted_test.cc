// Measures the oracle against the planted backend: no alarm on what is right, none missed on what
// is wrong. CONVFUZZ_SOUNDNESS_CASES lengthens the first test; see docs/backends/planted.md.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backends/planted/arithmetic.h"
#include "backends/planted/faults.h"
#include "fuzzers/testing/test_rig.h"
#include "harness/case/case_file.h"
#include "harness/case/traits.h"
#include "harness/case/validate.h"
#include "harness/check/checker.h"
#include "harness/generate/generator.h"
#include "harness/run/in_process.h"
#include "harness/system/files.h"
#include "harness/worker/selection.h"

namespace convfuzz {

std::unique_ptr<Backend> MakePlantedBackend();

namespace planted {
namespace {

using testing::HasSubstr;

// What a correct mode must get: nothing that leaves a case unchecked or excuses more than it
// declares.
bool IsDue(Verdict verdict, const Case& c, const Variant& variant) {
  if (!HasAnswer(c)) return verdict == Verdict::kRejected;
  return verdict == Verdict::kPass ||
         (verdict == Verdict::kAllowed && variant.numerics.narrow_int8);
}

class Planted : public testing::Test {
 protected:
  Variant Select(std::string_view options) {
    return SelectVariants(backend_->Describe({}), Options(options)).at(0);
  }
  Outcome Check(const Case& c, const Variant& variant) {
    return Checker().CheckOne(c, variant, runner_);
  }
  Outcome Check(const std::string& keys, std::string_view options = "") {
    return Check(ParseCase("{" + keys + "}"), Select(options));
  }
  Mismatch Examine(const std::string& keys, const std::string& fault) {
    return Checker()
        .Examine(ParseCase("{" + keys + "}"), Select("faults=" + fault), runner_)
        .mismatch.value();
  }

  std::unique_ptr<Backend> backend_ = MakePlantedBackend();
  InProcessRunner runner_{*backend_};
};

TEST_F(Planted, CorrectModesGiveNoAlarm) {
  const char* asked = std::getenv("CONVFUZZ_SOUNDNESS_CASES");
  const int64_t cases = asked != nullptr ? std::stoll(asked) : 6000;
  const std::vector<Variant> variants = SelectVariants(backend_->Describe({}), {});
  Random random(1);
  int64_t alarms = 0;
  int64_t blind = 0;
  for (int64_t i = 0; i < cases && alarms < 20; ++i) {
    const Case c = Generate(random);
    const Variant& variant = variants[i % variants.size()];
    const Outcome outcome = Check(c, variant);
    blind += outcome.blind ? 1 : 0;
    if (IsDue(outcome.verdict, c, variant)) continue;
    ++alarms;
    ADD_FAILURE() << variant.options << ": " << outcome.reason << "\n"
                  << FormatCase(outcome.failing.value_or(c));
  }
  fmt::print("{} cases, {} alarms, {} blind\n", cases, alarms, blind);
  EXPECT_LT(blind, cases / 20);
}

TEST_F(Planted, CorrectModesGiveNoAlarmOnGradientsAndSpecialValues) {
  const char* asked = std::getenv("CONVFUZZ_SOUNDNESS_CASES");
  const int64_t cases = asked != nullptr ? std::stoll(asked) : 6000;
  const std::vector<Variant> variants = SelectVariants(backend_->Describe({}), {});
  Random random(6);
  int64_t alarms = 0;
  for (int64_t i = 0; i < cases && alarms < 20;) {
    Case c = Generate(random);
    if (c.gradients.empty() || c.IsInvalid()) continue;
    if (c.data.special.empty()) c.data.special = {random.PickFrom(AllValues<Special>())};
    const Variant& variant = variants[i++ % variants.size()];
    const Outcome outcome = Check(c, variant);
    if (IsDue(outcome.verdict, c, variant)) continue;
    ++alarms;
    ADD_FAILURE() << variant.options << ": " << outcome.reason << "\n"
                  << FormatCase(outcome.failing.value_or(c));
  }
}

// Exact data hides every difference between the modes, so this is where their bounds are tried.
TEST_F(Planted, CorrectModesGiveNoAlarmOnRealValuedData) {
  const std::vector<Variant> variants = SelectVariants(backend_->Describe({}), {});
  Random random(2);
  for (int i = 0; i < 300; ++i) {
    Case c = Generate(random);
    c.data = {.mode = DataMode::kReal, .full_range = true};
    for (const Variant& variant : variants) {
      const Outcome outcome = Check(c, variant);
      ASSERT_TRUE(IsDue(outcome.verdict, c, variant)) << variant.options << " " << FormatCase(c);
    }
  }
}

// The generator leaves these to the seed, but a person's file or an imported model gives them.
TEST_F(Planted, CorrectModesGiveNoAlarmOnGivenScalesAndMagnitudes) {
  const std::vector<Variant> variants = SelectVariants(backend_->Describe({}), {});
  Random random(5);
  const auto scale = [&] {
    const double significand = random.Chance(0.5) ? 1 : 1 + random.Unit();
    return static_cast<float>(std::ldexp(significand, static_cast<int>(random.Between(-14, 6))));
  };
  for (int i = 0; i < 3000; ++i) {
    Case c = Generate(random);
    QuantizationSpec& q = c.quantization;
    c.data.magnitude = random.Pick({1, 3, 8, 100, 1024});
    if (IsCoded(c.dtype) && random.Chance(0.7)) q.input_scale = scale();
    if (IsCoded(c.dtype) && random.Chance(0.3)) q.bias_scale = scale();
    if (IsCoded(c.OutputType()) && random.Chance(0.7)) q.output_scale = scale();
    if (IsCoded(c.WeightType()) && random.Chance(0.7)) {
      q.weight_scale.resize(ResolveZeroPoints(c).per_channel ? c.out_channels : 1);
      std::ranges::generate(q.weight_scale, scale);
    }
    const Variant& variant = variants[i % variants.size()];
    ASSERT_TRUE(IsDue(Check(c, variant).verdict, c, variant))
        << variant.options << " " << FormatCase(c);
  }
}

// Otherwise a mode would be no more awkward than the plain one, or its allowance not needed.
TEST_F(Planted, AModeFailsWithoutItsDeclaredAllowance) {
  class Undeclared : public InProcessRunner {
    using InProcessRunner::InProcessRunner;
    std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) override {
      std::vector<Execution> executions = InProcessRunner::Send(variant, tasks);
      for (Execution& execution : executions) execution.numerics.reset();
      return executions;
    }
  } runner(*backend_);
  for (const auto& [mode, type] : {std::pair{"winograd", "f32"},
                                   {"f16_sums", "f16"},
                                   {"int16_pairs", "quint8"},
                                   {"fixed15", "qint16"},
                                   {"two_roundings", "qint8"}}) {
    const Case c = ParseCase(fmt::format(R"({{"inputs": [[1, 1, 9000]], "out_channels": 4,
        "kernel": 3, "dtype": "{}", "data": {{"mode": "real", "full_range": true}}}})",
                                         type));
    const Variant declared = Select(fmt::format("mode={}", mode));
    EXPECT_EQ(Name(Check(c, declared).verdict), declared.numerics.narrow_int8 ? "allowed" : "pass")
        << mode;
    EXPECT_EQ(Name(Checker().CheckOne(c, {declared.options}, runner).verdict), "wrong_values")
        << mode;
  }
}

// Climbs towards the condition by mutation, since some are too rare to wait for.
Case CaseWith(const std::vector<std::string>& condition, Random& random) {
  const TraitPattern pattern = TraitPattern::Parse(condition);
  const auto unmet = [&](const Case& c) {
    const TraitSet traits = TraitsOf(c);
    const bool unwanted =
        !IsPossible(Resolve(c)) && std::ranges::count(condition, "impossible") == 0;
    return (pattern.present & ~traits).count() + (pattern.absent & traits).count() + unwanted;
  };
  Case c = Generate(random);
  while (unmet(c) > 0) {
    Case next = Mutate(c, random);
    if (unmet(next) <= unmet(c)) c = std::move(next);
  }
  return c;
}

TEST(PlantedFaults, EachIsCaughtWithItsVerdict) {
  Random random(3);
  for (const Fault& fault : AllFaults()) {
    TestWorker worker("planted", fmt::format("faults={}", fault.name));
    Outcome outcome;
    for (int tries = 0; tries < 12 && IsRight(outcome.verdict); ++tries) {
      outcome = worker.Check(FormatCase(CaseWith(fault.condition, random)));
    }
    EXPECT_EQ(Name(outcome.verdict), fault.verdict) << fault.name << ": " << outcome.reason;
  }
}

TEST(PlantedFaults, AThirdNeedThreeConditionsAtOnce) {
  const auto rare = std::ranges::count_if(
      AllFaults(), [](const Fault& fault) { return fault.condition.size() >= 3; });
  EXPECT_GE(AllFaults().size(), 30);
  EXPECT_GE(3 * rare, AllFaults().size());
}

TEST(PlantedFaults, TheManualListsEachAndEachMode) {
  const std::string page = ReadFile(CONVFUZZ_SOURCE_DIR "/docs/backends/planted.md", 1 << 20);
  for (const std::span<const Fault> faults : {AllFaults(), ReachFaults(), ProcessFaults()}) {
    for (const Fault& fault : faults) {
      EXPECT_THAT(page,
                  HasSubstr(fmt::format("| `{}` | {} | `{}` | {} |", fault.name, fault.description,
                                        fault.verdict, fmt::join(fault.condition, ", "))));
    }
  }
  for (const Mode& mode : AllModes()) EXPECT_THAT(page, HasSubstr(fmt::format("`{}`", mode.name)));
}

TEST(PlantedWorker, ReplayRunsACaseWhereItWasFound) {
  const ScratchFolder folder;
  const auto replay = [&](const std::string& backend, const std::string& arguments) {
    SaveCase(folder.path() / "a.json",
             {.inputs = {{1, 1, 1}}, .found_on = FoundOn{backend, "mode=fma,faults=dropped_tap"}});
    return RunShell(folder.path(), "convfuzz-worker-planted --replay " + arguments);
  };
  const ShellResult found = replay("planted", "a.json");
  EXPECT_EQ(found.code, 1);
  EXPECT_THAT(found.output, HasSubstr("a.json: wrong_values on mode=fma"));
  EXPECT_EQ(replay("planted", "a.json --options mode=plain").code, 0);
  EXPECT_EQ(replay("another", "a.json").code, 0);
  EXPECT_EQ(replay("planted", "absent.json").code, 2);
}

// Every combination of types that a case may have.
std::vector<Case> InEveryType(const Case& shape) {
  std::vector<Case> cases;
  for (const DType input : AllValues<DType>()) {
    for (const DType weight : AllValues<DType>()) {
      for (const DType output : AllValues<DType>()) {
        Case c = shape;
        c.dtype = input;
        c.weight_dtype = weight;
        c.output_dtype = output;
        if (IsWellFormed(c)) cases.push_back(c);
      }
    }
  }
  return cases;
}

TEST_F(Planted, OneDroppedTapIsCaughtInEveryType) {
  Random random(4);
  for (const int64_t taps : {9, 1152, 4608}) {
    const Case shape{{.kernel = PerAxis::Scalar(3), .bias = true}, {{1, taps / 9, 3, 3}}};
    for (Case c : InEveryType(shape)) {
      for (const int64_t tap : {int64_t{0}, random.Between(1, taps - 2), taps - 1}) {
        c.seed = random.Between(0, 99);
        const Outcome outcome = Check(c, Select(fmt::format("faults=dropped_tap,tap={}", tap)));
        ASSERT_EQ(Name(outcome.verdict), "wrong_values") << tap << " " << FormatCase(c);
      }
    }
  }
}

TEST_F(Planted, TheFailingCaseNamesTheSparsePassThatShowsIt) {
  const std::string options = "faults=dropped_tap,tap=701";
  Case failing =
      Check(R"("inputs": [[1, 128, 3, 3]], "out_channels": 1, "kernel": 3, "dtype": "qint8")",
            options)
          .failing.value();
  EXPECT_EQ(Name(Check(failing, Select(options)).verdict), "wrong_values");
  failing.data.sparse_pass = failing.data.sparse_pass.value() + 1;
  EXPECT_EQ(Name(Check(failing, Select(options)).verdict), "pass");
}

// One product and a ReLU: the output is clamped on half of all seeds.
TEST_F(Planted, ACaseThatIsAllClampedIsRefilledOrCounted) {
  int refilled = 0;
  int blind = 0;
  for (int seed = 0; seed < 400; seed += 10) {
    const Outcome outcome = Check(
        fmt::format(
            R"("inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1, "then": ["relu"], "seed": {})",
            seed),
        "faults=dropped_tap");
    EXPECT_NE(outcome.blind, outcome.verdict == Verdict::kWrongValues) << seed;
    refilled += outcome.failing && std::cmp_not_equal(outcome.failing->seed, seed) ? 1 : 0;
    blind += outcome.blind ? 1 : 0;
  }
  EXPECT_GE(refilled, 10);
  EXPECT_LE(blind, 5);
}

// Declares the variant's allowances only once it has prepared a case.
class LateDeclarer : public InProcessRunner {
 public:
  LateDeclarer(Backend& backend, Numerics numerics)
      : InProcessRunner(backend), numerics_(std::move(numerics)) {}

  std::vector<Execution> Send(const Variant& variant, std::span<const Task> tasks) override {
    std::vector<Execution> executions = InProcessRunner::Send(variant, tasks);
    for (Execution& execution : executions) execution.numerics = numerics_;
    return executions;
  }

 private:
  Numerics numerics_;
};

TEST_F(Planted, AnAllowanceForOneCaseIsHeeded) {
  const auto verdict = [&](std::string_view options, Numerics numerics, const std::string& keys) {
    LateDeclarer runner(*backend_, std::move(numerics));
    const Case c =
        ParseCase(R"({"inputs": [[1, 16, 6, 6]], "out_channels": 4, "kernel": 3, )" + keys + "}");
    return Name(Checker().CheckOne(c, {.options = std::string(options)}, runner).verdict);
  };
  const std::string wide = R"("dtype": "quint8", "data": {"mode": "real", "full_range": true})";
  const std::string_view saturating = "mode=plain,faults=undeclared_saturation";
  EXPECT_EQ(verdict(saturating, {}, wide), "wrong_values");
  EXPECT_EQ(verdict(saturating, {.narrow_int8 = true}, wide), "allowed");
  // On the usual data this bound is near 512, the largest product. On levels of 1 it is below 1.
  EXPECT_EQ(
      verdict("mode=plain,faults=dropped_tap,tap=0", {.winograd_growth = 15'000}, R"("seed": 1)"),
      "wrong_values");
}

TEST_F(Planted, GivenTensorsThatSaturateAreBlind) {
  const std::string keys = R"("inputs": [[1, 1, 1]], "out_channels": 1, "kernel": 1,
      "dtype": "qint8", "quantization": {"input_scale": 1, "weight_scale": 1, "output_scale": 1},)";
  EXPECT_TRUE(Check(keys + R"("tensors": {"weight": [64], "inputs": [[4]]})").blind);
  EXPECT_FALSE(Check(keys + R"("tensors": {"weight": [64], "inputs": [[1]]})").blind);
}

TEST_F(Planted, ASecondRunMustGiveTheSameBits) {
  EXPECT_THAT(Check(R"("inputs": [[1, 32, 8]], "out_channels": 4, "kernel": 3, "data": "real")",
                    "faults=second_run_differs")
                  .reason,
              HasSubstr("a second run"));
}

TEST_F(Planted, DecliningOneSpellingOfAnAcceptedConvolutionIsARefusal) {
  const std::string keys =
      R"("inputs": [[1, 1, 4, 4]], "out_channels": 1, "kernel": 1, "stride": )";
  const Outcome outcome = Check(keys + "[2]", "faults=one_element_stride_declined");
  EXPECT_EQ(Name(outcome.verdict), "refused");
  EXPECT_THAT(outcome.reason, HasSubstr("in another spelling"));
  EXPECT_EQ(Name(Check(keys + "2", "faults=one_element_stride_declined").verdict), "pass");
}

TEST_F(Planted, AnOperatorThatHasSeenOtherShapesMustAnswerAsAFreshOne) {
  const std::string keys =
      R"("inputs": [[1, 32, 8], [2, 32, 9]], "out_channels": 4, "kernel": 3, "data": "real")";
  EXPECT_THAT(Check(keys, "faults=reshape_reorders_sum").reason,
              HasSubstr("other bits than a fresh operator"));
  EXPECT_THAT(Check(keys + R"(, "runtime_weights": true)", "faults=reshape_declined").reason,
              HasSubstr("accepts on a fresh operator"));
}

TEST_F(Planted, TheDiagnosisSaysWhatWasComputedInstead) {
  const std::string sizes = R"("inputs": [[2, 4, 7, 9]], "out_channels": 4, "kernel": 2, )";
  const auto instead = [&](const std::string& keys, const std::string& fault) {
    return Examine(sizes + keys, fault).instead;
  };
  EXPECT_EQ(instead(R"("groups": 4, "bias": true)", "bias_dropped"), "the bias was dropped");
  EXPECT_THAT(instead(R"("dtype": "qint8", "padding": "same")", "even_kernel_same"),
              HasSubstr("sides were swapped"));
  EXPECT_THAT(instead(R"("groups": 2, "dilation": 2)", "groups_ignored"),
              HasSubstr("first group's input"));
  EXPECT_THAT(instead(R"("op": "conv_transpose")", "weights_transposed"),
              HasSubstr("channels were transposed"));
  EXPECT_THAT(instead(R"("data": "real")", "f16_used_for_f32"), HasSubstr("arithmetic in f16"));
  EXPECT_THAT(instead(R"("dtype": "qint8", "then": ["relu"])", "requantized_before_relu"),
              HasSubstr("extra requantization"));
}

TEST_F(Planted, AnOutputIsStaleOnlyIfAWrongValueIsThePreviousRuns) {
  EXPECT_THAT(
      Examine(R"("inputs": [[1, 1, 6], [1, 1, 4]], "out_channels": 1, "kernel": 2)", "stale_output")
          .instead,
      HasSubstr("stale"));
  // Both runs begin with the same value, and it is right.
  EXPECT_THAT(Examine(R"("inputs": [[1, 4, 2], [1, 4, 3]], "out_channels": 2, "kernel": 2,
      "groups": 2, "dtype": "qint8", "tensors": {"inputs": [[0, 0, 0, 0, 0, 0, 0, 0],
      [0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6]]})",
                      "grouped_reshape")
                  .instead,
              testing::Not(HasSubstr("stale")));
}

TEST_F(Planted, TheDiagnosisSaysWhereTheWrongValuesLie) {
  const Mismatch tail = Examine(R"("inputs": [[1, 1, 6]], "out_channels": 19, "kernel": 2,
      "stride": 2, "layout": "channels_last")",
                                "output_channel_tail_unwritten");
  EXPECT_EQ(tail.where, "only in the last 1 of 19 channels");
  EXPECT_THAT(tail.instead, HasSubstr("never written"));
  EXPECT_THAT(Examine(R"("inputs": [[1, 4, 5], [1, 4, 6]], "out_channels": 4, "kernel": 2,
      "groups": 2, "dtype": "qint8")",
                      "grouped_reshape")
                  .where,
              HasSubstr("first on input 2 of 2; only in the last 1 of 2 groups"));
}

}  // namespace
}  // namespace planted
}  // namespace convfuzz

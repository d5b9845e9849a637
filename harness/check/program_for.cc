#include "harness/check/program_for.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/case/given.h"
#include "harness/case/validate.h"
#include "harness/check/relations.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

constexpr size_t kLongestWrittenOut = 24;
constexpr int64_t kMostRepeated = 1 << 19;  // Elements, which cross to the worker as text.
// Primes, so that few sizes are a multiple of one.
constexpr size_t kWeightPeriod = 13;
constexpr size_t kOtherPeriod = 11;

Shown ShownBy(const Outcome& outcome) {
  if (!IsFailure(outcome.verdict)) return Shown::kAnything;
  if (const std::optional<Shown> relation = BrokenRelation(outcome)) return *relation;
  if (IsWrongOutput(outcome.verdict)) return Shown::kOutput;
  return IsDeath(outcome.verdict) ? Shown::kMemory : Shown::kError;
}

const Tensor& TensorOf(const Problem& problem, const Given& given) {
  using enum Given::Role;
  if (given.role == kWeight) return problem.weight;
  if (given.role == kBias) return *problem.bias;
  if (given.role == kOperand) return problem.operands[given.step][given.index];
  return (given.role == kInput ? problem.inputs : problem.output_gradients)[given.index];
}

// Repeats the first values that are not zero. Special values keep their places.
void Repeat(std::vector<double>& values, double zero, size_t period) {
  std::vector<double> start;
  const auto is_telling = [&](double value) { return value != zero && std::isfinite(value); };
  std::ranges::copy(values | std::views::filter(is_telling) | std::views::take(period),
                    std::back_inserter(start));
  start.resize(period, zero);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) values[i] = start[i % period];
  }
}

// Nothing if no tensor is long.
std::optional<Case> WithRepeatingValues(Case c) {
  if (c.tensors.from_model) return std::nullopt;
  Case valid = c;
  valid.invalid = {};
  const std::vector<Given> all = AllGiven(valid);
  int64_t elements = 0;
  for (const Given& given : all) elements += Elements(given.shape);
  if (elements > kMostRepeated) return std::nullopt;
  const Problem problem = Fill(valid);
  bool any_is_long = false;
  for (const Given& given : all) {
    const Tensor& tensor = TensorOf(problem, given);
    std::vector<double> values = tensor.Values();
    if (values.size() > kLongestWrittenOut) {
      any_is_long = true;
      Repeat(values, tensor.quantization.zero_point,
             given.role == Given::Role::kWeight ? kWeightPeriod : kOtherPeriod);
    }
    given.Set(c, std::move(values));
  }
  return any_is_long && IsWellFormed(c) ? std::optional(std::move(c)) : std::nullopt;
}

}  // namespace

std::optional<Reproducer> ExportAsItIs(const Case& c, const Evidence& evidence,
                                       const Variant& variant, Runner& runner) {
  Problem problem = Fill(c);
  problem.shows = ShownBy(evidence.outcome);
  Expectation expected = evidence.expected;
  if (const auto& wrong = evidence.mismatch; wrong && wrong->input < expected.size()) {
    ExpectedTensor& output = expected[wrong->input].at(wrong->output);
    if (wrong->actual_shape == output.shape) output.observed = wrong->actual;
  }
  return runner.Export(variant, problem, expected);
}

std::optional<Reproducer> ProgramFor(const Case& c, const Evidence& evidence,
                                     const Variant& variant, Runner& runner) {
  const Outcome& outcome = evidence.outcome;
  const std::optional<Case> simpler =
      IsFailure(outcome.verdict) ? WithRepeatingValues(c) : std::nullopt;
  if (!simpler) return ExportAsItIs(c, evidence, variant, runner);
  // A hang would cost its whole time limit again, and comes before any value is read.
  if (outcome.verdict == Verdict::kHang) return ExportAsItIs(*simpler, evidence, variant, runner);
  runner.Restart();
  const Evidence again = Checker().Examine(*simpler, variant, runner);
  const bool is_alike = again.outcome.verdict == outcome.verdict &&
                        again.outcome.path.family == outcome.path.family &&
                        ShownBy(again.outcome) == ShownBy(outcome);
  if (!is_alike) return ExportAsItIs(c, evidence, variant, runner);
  std::optional<Reproducer> program = ExportAsItIs(*again.outcome.failing, again, variant, runner);
  if (program && again.mismatch)
    program->notes.insert(0, "The program has simpler values than those above. ");
  return program;
}

}  // namespace convfuzz

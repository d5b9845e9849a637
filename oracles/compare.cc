#include "oracles/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace convfuzz {
namespace {

Comparison CompareTo(std::shared_ptr<const Prediction> prediction,
                     std::span<const Answered> answers) {
  for (const auto& [run, input, outputs] : answers) {
    for (size_t output = 0; output < outputs.size(); ++output) {
      const ExpectedTensor& expected = prediction->expected[input][output];
      std::vector<double> values = outputs[output].Values();
      size_t wrong = 0;
      for (size_t i = 0; i < values.size(); ++i) wrong += expected.Admits(i, values[i]) ? 0 : 1;
      if (wrong == 0) continue;
      std::string reason = fmt::format("{} of {} values are wrong", wrong, values.size());
      Mismatch mismatch{input, output, expected, expected.shape, std::move(values)};
      return {std::move(prediction), std::move(mismatch), run, std::move(reason)};
    }
  }
  return {std::move(prediction)};
}

std::string DescribeError(const Expectation& exact, std::span<const Answered> answers,
                          const std::optional<ChosenQuantization>& chosen) {
  double largest = 0;
  for (const auto& [run, input, outputs] : answers) {
    for (size_t output = 0; output < outputs.size(); ++output) {
      const std::vector<double> values = outputs[output].Values();
      for (size_t i = 0; i < values.size(); ++i)
        largest = std::max(largest, std::abs(values[i] - exact[input][output].values[i]));
    }
  }
  if (chosen && chosen->output)
    return fmt::format("{:.0f} codes off", largest / chosen->output->quantization.Scale());
  return fmt::format("{:.6g}{} off", largest, IsCoded(answers[0].outputs[0].type) ? " codes" : "");
}

Deviation DeviationOf(const Expectation& exact, std::span<const Answered> answers,
                      const std::optional<ChosenQuantization>& chosen) {
  Deviation deviation;
  for (const auto& [run, input, outputs] : answers) {
    if (run != input) continue;  // A repeat.
    const double step = chosen && chosen->output   ? chosen->output->quantization.Scale()
                        : IsCoded(outputs[0].type) ? 1
                                                   : 0;
    deviation += Deviation::Of(exact[input][0], outputs[0].Values(), step);
  }
  return deviation;
}

}  // namespace

Comparison Compare(Solution& solution, std::span<const Answered> answers, const Numerics& declared,
                   const std::optional<ChosenQuantization>& chosen) {
  const auto under = [&](bool narrow_int8, std::optional<bool> halves_weights) {
    Numerics numerics = declared;
    numerics.narrow_int8 = narrow_int8;
    numerics.halves_weights = halves_weights;
    return CompareTo(solution.For(std::move(numerics), chosen), answers);
  };
  Comparison strict = under(false, std::nullopt);
  if (solution.problem().spelled.tensors.from_model)
    strict.deviation = DeviationOf(strict.prediction->expected, answers, chosen);
  if (!strict.mismatch) return strict;
  Comparison allowed = declared.narrow_int8 ? under(true, declared.halves_weights) : strict;
  const bool wraps = allowed.mismatch && !chosen && MayWrap(solution.problem());
  if (wraps) {
    allowed = CompareTo(std::make_shared<const Prediction>(
                            Predict(solution.problem(), declared, chosen, FastReference, true)),
                        answers);
  }
  allowed.deviation = strict.deviation;
  if (allowed.mismatch) return allowed;
  const std::string error = DescribeError(strict.prediction->expected, answers, chosen);
  if (wraps) {
    allowed.reason =
        fmt::format("int32_overflow (the bias and the sum pass 32 bits): up to {}", error);
    return allowed;
  }
  // A library may take another kernel for each input or convolution.
  const auto fits_alone = [&](bool halves) {
    return declared.halves_weights ? declared.halves_weights == halves
                                   : !under(true, halves).mismatch;
  };
  const std::string_view how = fits_alone(false) ? "pairs of products saturate"
                               : fits_alone(true)
                                   ? "weights are halved"
                                   : "pairs of products saturate, and weights are halved";
  allowed.reason = fmt::format("narrow_int8 ({}): up to {}", how, error);
  return allowed;
}

}  // namespace convfuzz

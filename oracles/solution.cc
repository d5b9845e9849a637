#include "oracles/solution.h"

#include <algorithm>

#include "oracles/fill.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxSolutions = 160;
constexpr int64_t kMaxSolutionElements = 2'000'000;

}  // namespace

std::shared_ptr<const Prediction> Solution::For(Numerics numerics,
                                                const std::optional<ChosenQuantization>& chosen) {
  // These decide no bound.
  if (!numerics.narrow_int8) numerics.halves_weights.reset();
  numerics.deterministic = true;
  numerics.source.clear();
  for (const auto& [earlier, prediction] : predictions_) {
    if (!chosen && earlier == numerics) return prediction;
  }
  auto prediction =
      std::make_shared<const Prediction>(Predict(problem_, numerics, chosen, reference_));
  if (!chosen) predictions_.emplace_back(std::move(numerics), prediction);
  return prediction;
}

std::shared_ptr<Solution> RecentSolutions::Of(const Case& c) {
  for (const Entry& entry : entries_) {
    if (entry.spelled.seed == c.seed && entry.spelled == c) return entry.solution;
  }
  auto solution = std::make_shared<Solution>(Fill(c), reference_);
  int64_t elements = Elements(solution->problem().weight.shape);
  for (const Graph& graph : solution->problem().graphs) {
    elements += Elements(graph.input) + Elements(graph.conv.OutputShape());
  }
  if (!solution->problem().IsHeld()) return solution;
  entries_.push_back({c, solution, elements});
  for (elements_ += elements;
       entries_.size() > kMaxSolutions || (entries_.size() > 1 && elements_ > kMaxSolutionElements);
       entries_.pop_front()) {
    elements_ -= entries_.front().elements;
  }
  return solution;
}

}  // namespace convfuzz

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/planted/injections.h"

namespace convfuzz::planted::inject {
namespace {

template <typename Change>
void ChangeValues(Tensor& tensor, Change change) {
  std::vector<double> values = tensor.Values();
  change(values);
  Store(tensor.type, values, tensor.bytes);
}

// Leaves the elements in the order in which the view has them in memory.
void ReadInMemoryOrder(Tensor& tensor, const std::optional<View>& view) {
  const Dims strides = View{view.value_or(View{}).order}.Strides(tensor.shape);
  ChangeValues(tensor, [&](std::vector<double>& values) {
    const std::vector<double> logical = values;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Dims index = IndexOf(i, tensor.shape);
      values[std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0})] =
          logical[i];
    }
  });
}

}  // namespace

void KeepFirstImageOfGradient(Site& site) {
  Tensor& gradient = site.problem.output_gradients[site.input];
  ChangeValues(gradient, [&](std::vector<double>& values) {
    if (!values.empty())
      std::fill(values.begin() + std::ssize(values) / gradient.shape[0], values.end(), 0);
  });
}

void DropGradientTerm(Site& site) { site.arithmetic.dropped_gradient_term = site.history.tap; }

void IgnoreGradientView(Site& site) {
  ReadInMemoryOrder(site.problem.output_gradients[site.input],
                    site.problem.spelled.output_gradient_view);
}

void IgnoreWeightView(Site& site) {
  ReadInMemoryOrder(site.problem.weight, site.problem.spelled.weight_view);
}

void AddMaskedNeighbour(Site& site) {
  ChangeValues(site.results[0], [](std::vector<double>& values) {
    for (size_t i = 0; i + 1 < values.size(); ++i) values[i] += 0 * values[i + 1];
  });
}

void ZeroNans(Site& site) {
  ChangeValues(site.results[0], [](std::vector<double>& values) {
    std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, 0);
  });
}

void SumInHalves(Site& site) { site.arithmetic.summation = Summation::kHalf; }

void IgnoreCrops(Site& site) {
  for (Axis& axis : site.conv().axes) axis.pad_begin = std::max<int64_t>(axis.pad_begin, 0);
}

void Accept(Site& site) {
  if (IsPossible(site.problem.graphs)) site.refusal.reset();
}

void WrapInputIndex(Site& site) { site.arithmetic.wraps_input_index = true; }

void WrapOutputOffset(Site& site) { site.arithmetic.wraps_output_offset = true; }

}  // namespace convfuzz::planted::inject

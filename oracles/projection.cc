#include "oracles/projection.h"

#include "oracles/enclosure.h"

namespace convfuzz {

bool IsLinearAndExact(const Case& c) {
  return c.then.empty() && c.data.mode == DataMode::kExact && c.data.special.empty();
}

bool ProjectionAgrees(const Problem& problem, const Tensor& output, Random& random) {
  const Geometry& conv = problem.graphs[0].conv;
  std::vector<double> mix(conv.out_channels);
  for (double& factor : mix) factor = random.Between(1, 1 << 16);

  Geometry mixed = conv;
  mixed.out_channels = conv.groups;
  const int64_t window = conv.Volume(&Axis::kernel);
  const std::vector<double> weight = Dequantize(problem.weight, &conv).value;
  std::vector<double> mixed_weight(conv.in_channels * window);
  for (int64_t first = 0; first < std::ssize(weight); first += window) {
    const int64_t out = conv.ChannelOfWeight(first);
    const int64_t in = conv.transposed ? first / window / conv.group_out()
                                       : out / conv.group_out() * conv.group_in() +
                                             first / window % conv.group_in();
    for (int64_t tap = 0; tap < window; ++tap)
      mixed_weight[in * window + tap] += mix[out] * weight[first + tap];
  }
  std::vector<double> rest =
      FastReference(mixed, Dequantize(problem.inputs[0]).value, mixed_weight);

  const std::vector<double> bias =
      problem.bias ? problem.bias->Values() : std::vector<double>(mix.size());
  const std::vector<double> actual = output.Values();
  const Quantization& grid = problem.output_quantization;
  const int64_t plane = conv.Volume(&Axis::output);
  for (int64_t row = 0; row < conv.batch * conv.out_channels; ++row) {
    const int64_t out = row % conv.out_channels;
    const double own_bias = problem.bias ? bias[out] * problem.bias->quantization.Scale(out) : 0;
    const double factor = mix[out] * grid.Scale();
    const double offset = mix[out] * own_bias + factor * grid.zero_point;
    double* sums = &rest[row / conv.group_out() * plane];
    for (int64_t i = 0; i < plane; ++i) sums[i] += offset - factor * actual[row * plane + i];
  }
  return std::ranges::all_of(rest, [](double difference) { return difference == 0; });
}

}  // namespace convfuzz

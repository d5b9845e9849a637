#include "oracles/reference.h"

#include <fmt/format.h>

#include <set>

#include "fuzzers/bench/measures.h"
#include "harness/system/error.h"
#include "harness/system/stopwatch.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

// Input size, input channels, output channels, kernel and stride, for one image of 224 by 224.
std::set<std::array<int64_t, 5>> ResNet50Layers() {
  std::set<std::array<int64_t, 5>> layers = {{224, 3, 64, 7, 2}};
  for (int64_t width = 64, size = 56, in = 64; width <= 512; in = 4 * width, width *= 2) {
    const int64_t stride = width == 64 ? 1 : 2;
    layers.insert({{size, in, 4 * width, 1, stride},
                   {size, in, width, 1, 1},
                   {size, width, width, 3, stride}});
    size /= stride;
    layers.insert({{size, width, 4 * width, 1, 1},
                   {size, 4 * width, width, 1, 1},
                   {size, width, width, 3, 1}});
  }
  return layers;
}

}  // namespace

std::string MeasureReferences() {
  double fast = 0;
  double plain = 0;
  for (const auto& [size, in, out, kernel, stride] : ResNet50Layers()) {
    const Problem problem = Fill({{.out_channels = out,
                                   .kernel = PerAxis::Scalar(kernel),
                                   .stride = PerAxis::Scalar(stride),
                                   .padding = Padding::Symmetric(PerAxis::Scalar(kernel / 2))},
                                  {{1, in, size, size}}});
    const std::vector<double> input = problem.inputs[0].Values();
    const std::vector<double> weight = problem.weight.Values();
    const auto timed = [&](Reference reference, double& total) {
      const Stopwatch clock;
      std::vector<double> output = reference(problem.graphs[0].conv, input, weight);
      total += clock.Seconds();
      return output;
    };
    if (timed(FastReference, fast) != timed(PlainReference, plain)) {
      throw HarnessError("the two references disagree");
    }
  }
  return fmt::format(R"({{"fast": {}, "plain": {}}})", fast, plain);
}

}  // namespace convfuzz

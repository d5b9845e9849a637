#include "harness/generate/large.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/generate/generator.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

constexpr int64_t kLeastLayerProducts = 10'000'000;

// Keeps how the argument was spelled.
void SetAll(PerAxis& argument, int64_t value) { std::ranges::fill(argument.values, value); }

void SetWindow(Case& c, int64_t kernel, int64_t stride, int64_t dilation, int64_t padding) {
  SetAll(c.kernel, kernel);
  SetAll(c.stride, stride);
  SetAll(c.dilation, dilation);
  if (!c.padding.IsAutomatic()) c.padding = Padding::Symmetric(PerAxis::Scalar(padding));
}

int64_t DrawWidth(Random& random) {
  return random.Pick({8,   16,  24,  32,  32,  48,  64,  64,  64,  80,  96,
                      128, 128, 144, 192, 256, 256, 384, 512, 768, 1024});
}

void DrawLayer(Case& c, Random& random) {
  const int64_t in = DrawWidth(random);
  const int64_t out = random.Chance(0.5) ? in : DrawWidth(random);
  const int64_t stride = random.Pick({1, 1, 2});
  const int64_t kernel =
      c.rank() == 1 ? random.Pick({3, 3, 5, 7, 11}) : random.Pick({3, 3, 3, 3, 5, 7});
  const int64_t dilation =
      stride == 1 && random.Chance(c.rank() == 1 ? 0.5 : 0.15) ? random.Pick({2, 3, 4, 5}) : 1;
  const double kind = random.Unit();
  SetChannels(c, 1, in, out);
  SetWindow(c, kernel, stride, dilation, dilation * (kernel / 2));
  if (c.transposed()) {
    const int64_t factor = c.rank() == 1 ? random.Pick({2, 4, 8}) : 2;
    const int64_t size = random.Pick({factor, 2 * factor, factor + 1});
    SetWindow(c, size, factor, 1, (size - factor + 1) / 2);
  } else if (kind < 0.3) {
    SetWindow(c, 1, stride, 1, 0);
  } else if (kind < 0.45) {
    SetChannels(c, in, 1, 1);
  } else if (kind < 0.52) {
    const int64_t groups = random.Pick({2, 4, 8, 32});
    SetChannels(c, groups, std::max<int64_t>(2, in / groups), std::max<int64_t>(2, out / groups));
  } else if (kind < 0.68) {
    SetChannels(c, 1, random.Pick({1, 3, 3, 3, 4}), out);
    const int64_t patch = random.Pick({4, 14, 16});
    if (kind > 0.63) SetWindow(c, patch, patch, 1, 0);
  }
}

void DrawImages(Case& c, Random& random) {
  for (Dims& shape : c.inputs) {
    shape[0] = random.Pick({1, 1, 1, 1, 2, 4, 8, 16, 32});
    const int64_t size =
        c.rank() == 1 ? random.Pick({100, 256, 500, 1500, 3000, 8000, 16000})
                      : random.Pick({7, 8, 14, 14, 16, 28, 28, 32, 56, 56, 64, 112, 128, 224, 224});
    std::fill(shape.begin() + 2, shape.end(), size);
    if (c.rank() == 3) shape[2] = random.Pick({2, 4, 8, 16});
  }
}

}  // namespace

std::optional<Case> AsLayer(Case c, Random& random) {
  if (c.IsInvalid()) return std::nullopt;
  c.inputs.resize(std::min<size_t>(c.inputs.size(), 2));
  // Some keep their odd channels and kernel, and only get real images. Those sum little, but over
  // many windows, as a split reduction needs.
  const bool keeps_its_kernel = random.Chance(0.25);
  for (int attempt = 0; attempt < 30; ++attempt) {
    if (!keeps_its_kernel) DrawLayer(c, random);
    DrawImages(c, random);
    Repair(c);
    MakePossible(c);
    const std::vector<Graph> graphs = Resolve(c);
    if (Products(graphs) > kLeastLayerProducts / (keeps_its_kernel ? 20 : 1) &&
        WorkOf(c) <= kLargestLayerWork && FootprintOf(c, graphs).most_elements <= kLargestHeld &&
        IsWellFormed(c)) {
      return c;
    }
  }
  return std::nullopt;
}

std::optional<Case> AsHuge(Case c, Random& random) {
  // What takes more memory, or a slower judge, is left to small cases.
  c.inputs.resize(1);
  c.before.clear();
  std::erase_if(c.then, [](const Step& step) { return !step.Clamps(); });
  c.gradients.clear();
  c.invalid = {};
  c.input_view.reset();
  if (c.layout) c.layout = Layout{c.layout->order};
  c.data = {.sparse_pass = c.data.sparse_pass};

  const bool in_input = random.Chance(0.5);
  const int64_t many = random.Pick({8, 16, 32});
  const int64_t groups = random.Pick({1, 1, 2});
  SetChannels(c, groups, in_input ? many : 1, in_input ? 1 : many);
  const int64_t kernel = c.rank() == 3 ? 1 : random.Pick({1, 1, 2, c.rank() == 1 ? 3 : 1});
  SetWindow(c, kernel, c.transposed() == in_input ? 1 : random.Pick({1, 2}), 1, kernel / 2);
  Dims& shape = c.inputs[0];
  shape[0] = random.Pick({1, 1, 2, 64});
  std::fill(shape.begin() + 2, shape.end(), c.rank() == 2 ? 2048 : 256);
  Repair(c);

  const int64_t width = Facts(in_input ? c.dtype : c.OutputType()).bytes;
  const int64_t limit =
      random.Pick({int64_t{1} << 31, int64_t{1} << 32}) / random.Pick<int64_t>({1, width});
  const Geometry conv = Resolve(c, 0).conv;
  const double growth = (1.03 + 0.1 * random.Unit()) * limit /
                        Elements(in_input ? conv.InputShape() : conv.OutputShape());
  shape[2] = static_cast<int64_t>(shape[2] * growth) + 2;
  return IsWellFormed(c) && HasAnswer(c) && IsStreamed(c) ? std::optional(std::move(c))
                                                          : std::nullopt;
}

}  // namespace convfuzz

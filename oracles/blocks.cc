#include "oracles/blocks.h"

#include <algorithm>

#include "oracles/crop.h"
#include "oracles/projection.h"

namespace convfuzz {
namespace {

constexpr int64_t kBlockElements = 1 << 19;
// Of more blocks than this, a sample of about the second size is judged.
constexpr size_t kMostBlocks = 2048;
constexpr size_t kSampleOfMany = 128;

int64_t ElementsFor(const Geometry& conv, const Dims& shape) {
  // From the middle, where no padding cuts the input short.
  Box box{conv.OutputShape(), shape};
  for (size_t dim = 0; dim < shape.size(); ++dim)
    box.first[dim] = dim < 2 ? 0 : (box.first[dim] - shape[dim]) / 2;
  return Elements(InputBox(conv, box).shape) + Elements(shape) + shape[1] * conv.Taps();
}

Dims BlockShape(const Geometry& conv, int64_t elements) {
  Dims shape = conv.OutputShape();
  const auto halved = [&](size_t dim) {
    const int64_t unit = dim == 1 && shape[1] > conv.group_out() ? conv.group_out() : 1;
    Dims half = shape;
    half[dim] = (shape[dim] / unit + 1) / 2 * unit;
    return half;
  };
  // Outer dimensions first, so that a block lies in long runs, but channels last, so that a
  // projection has many to mix.
  std::vector<size_t> order = {0};
  for (size_t dim = 2; dim < shape.size(); ++dim) order.push_back(dim);
  order.push_back(1);
  for (int64_t now = 0; (now = ElementsFor(conv, shape)) > elements;) {
    const auto dim = std::ranges::find_if(
        order, [&](size_t d) { return 10 * ElementsFor(conv, halved(d)) < 9 * now; });
    if (dim == order.end()) break;
    shape = halved(*dim);
  }
  return shape;
}

// Whether a box holds an element whose number is a high power of two, where an index may overflow.
bool HoldsAPowerOfTwo(const Box& box, const Dims& shape) {
  Dims last = box.first;
  for (size_t dim = 0; dim < last.size(); ++dim) last[dim] += box.shape[dim] - 1;
  for (int64_t power = int64_t{1} << 24; power < Elements(shape); power *= 2) {
    const Dims index = IndexOf(power, shape);
    if (std::ranges::equal(index, box.first, std::greater_equal{}) &&
        std::ranges::equal(index, last, std::less_equal{}))
      return true;
  }
  return false;
}

}  // namespace

bool IsJudgedInBlocks(const Problem& problem) {
  const auto is_large = [](const Graph& graph) {
    return Elements(graph.conv.OutputShape()) > kLargestHeld;
  };
  return (!problem.IsHeld() || std::ranges::any_of(problem.graphs, is_large)) &&
         CanBeJudgedInBlocks(problem.spelled);
}

std::vector<Box> TileOutput(const Geometry& conv, int64_t elements) {
  const Dims whole = conv.OutputShape();
  if (Elements(whole) == 0) return {};
  const Dims shape = BlockShape(conv, elements);
  std::vector<Box> boxes(1);
  for (size_t dim = 0; dim < whole.size(); ++dim) {
    // A part of a group ends where the group does.
    const int64_t period = dim == 1 && shape[1] < conv.group_out() ? conv.group_out() : whole[dim];
    std::vector<Box> finer;
    for (const Box& box : boxes) {
      for (int64_t first = 0; first < whole[dim]; first += finer.back().shape.back()) {
        finer.push_back(box);
        finer.back().first.push_back(first);
        finer.back().shape.push_back(std::min(shape[dim], period - first % period));
      }
    }
    boxes = std::move(finer);
  }
  return boxes;
}

double ForEachDoubtfulBlock(const Problem& problem, size_t input, std::span<const Tensor> outputs,
                            const std::function<bool(const Box&, Problem)>& judge) {
  const Geometry& conv = problem.graphs[input].conv;
  const std::vector<Box> boxes = TileOutput(conv, kBlockElements);
  Random random(problem.spelled.seed, input);
  bool projects = IsLinearAndExact(problem.spelled);
  size_t inexact = 0;
  int64_t left_out = 0;
  for (const Box& box : boxes) {
    const bool is_sampled = boxes.size() <= kMostBlocks || &box == &boxes.back() ||
                            random.Index(boxes.size()) < kSampleOfMany ||
                            HoldsAPowerOfTwo(box, outputs[0].shape) ||
                            HoldsAPowerOfTwo(InputBox(conv, box), conv.InputShape());
    if (!projects && !is_sampled) {
      left_out += Elements(box.shape);
      continue;
    }
    Problem part = Crop(problem, input, box);
    if (projects && ProjectionAgrees(part, outputs[0].Block(box), random)) continue;
    if (!judge(box, std::move(part))) break;
    // The data is not exact for this backend after all.
    projects &= ++inexact < kSampleOfMany;
  }
  return left_out == 0 ? 1 : 1 - static_cast<double>(left_out) / Elements(outputs[0].shape);
}

}  // namespace convfuzz

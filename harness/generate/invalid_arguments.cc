#include "harness/generate/invalid_arguments.h"

#include <algorithm>

#include "harness/case/graph.h"
#include "harness/case/spelling.h"

namespace convfuzz {
namespace {

// An amount that adds to a size is so large that no allocation for it can succeed. Otherwise a
// library that rightly takes it would only be stopped by the limit on its memory.
int64_t DrawBadNumber(Random& random, bool adds_to_a_size) {
  if (random.Chance(0.55)) return random.Pick<int64_t>({0, 0, 0, -1, -1, -2, INT32_MIN, INT64_MIN});
  if (adds_to_a_size) return random.Pick<int64_t>({int64_t{1} << 60, int64_t{1} << 62, INT64_MAX});
  return random.Pick<int64_t>({INT32_MAX, int64_t{1} << 31, int64_t{1} << 32,
                               (int64_t{1} << 32) + 1, int64_t{1} << 62, INT64_MAX});
}

PerAxis DrawBadList(const PerAxis& valid, size_t rank, Random& random, bool adds_to_a_size) {
  PerAxis list = Expanded(valid, rank);
  if (random.Chance(0.25)) {
    list.values.resize(random.Pick<size_t>({0, rank + 1, rank == 3 ? 2 : rank + 2}), valid[0]);
    return list;
  }
  const int64_t number = DrawBadNumber(random, adds_to_a_size);
  list.values[random.Index(rank)] = number;
  return random.Chance(0.5) ? list : PerAxis::Scalar(number);
}

Dims DrawBadShape(Dims shape, Random& random) {
  const double kind = random.Unit();
  int64_t& size = shape[random.Index(shape.size())];
  if (kind < 0.25) {
    size = 0;
  } else if (kind < 0.6) {
    int64_t& channels = shape[std::min<size_t>(random.Index(2), shape.size() - 1)];
    channels += channels > 1 && kind < 0.45 ? -1 : 1;
  } else {
    shape.resize(random.Pick<size_t>({0, 1, 2, shape.size() - 1, shape.size() + 1}), 2);
  }
  return shape;
}

// The kernel and the input agree with each other, and not with the operator's rank.
Invalid WithAnotherAxis(const Case& c) {
  Invalid invalid{.kernel = Expanded(c.kernel, c.rank()), .input_shape = c.inputs[0]};
  invalid.kernel->values.push_back(1);
  invalid.input_shape->push_back(2);
  return invalid;
}

}  // namespace

Invalid DrawInvalidArgument(const Case& c, Random& random) {
  const size_t rank = c.rank();
  switch (random.Between(0, 10)) {
    case 0:
    case 1:
      return {.stride = DrawBadList(c.stride, rank, random, c.transposed())};
    case 2:
      return {.dilation =
                  DrawBadList(c.dilation, rank, random, c.transposed() || c.padding.IsAutomatic())};
    case 3: {
      PerAxis padding = DrawBadList(c.padding.symmetric, rank, random, !c.transposed());
      // A negative one adds to a transposed output.
      if (c.transposed()) std::ranges::replace(padding.values, INT32_MIN, -(int64_t{1} << 60));
      return {.padding = std::move(padding)};
    }
    case 4:
      if (c.transposed())
        return {.output_padding = DrawBadList(c.output_padding[0], rank, random, true)};
      [[fallthrough]];
    case 5:
      return {.groups = random.Chance(0.2) ? c.groups + 1 : DrawBadNumber(random, false)};
    case 6:
      if (random.Chance(0.3)) return {.out_channels = random.Pick<int64_t>({0, -1})};
      // An API that takes the kernel's size beside the weights must see that the two agree.
      return {.kernel = PerAxis::Scalar(
                  random.Pick<int64_t>({0, -1, c.kernel[0] + 1, c.kernel[0] + 16}))};
    case 7:
      if (random.Chance(0.25)) return WithAnotherAxis(c);
      return {.input_shape = DrawBadShape(c.inputs[0], random)};
    case 8:
      if (c.bias) return {.bias_shape = DrawBadShape({c.out_channels}, random)};
      [[fallthrough]];
    default:
      return {.weight_shape = DrawBadShape(Resolve(c, 0).conv.WeightShape(), random)};
  }
}

}  // namespace convfuzz

#include "harness/nodes/geometry.h"

#include <algorithm>

namespace convfuzz {
namespace {

Dims Shape(int64_t first, int64_t second, const std::vector<Axis>& axes, int64_t Axis::* field) {
  Dims shape;
  shape.reserve(2 + axes.size());
  shape.push_back(first);
  shape.push_back(second);
  for (const Axis& axis : axes) shape.push_back(axis.*field);
  return shape;
}

}  // namespace

void Axis::Resolve(bool transposed) {
  const int64_t padding = pad_begin + pad_end;
  if (transposed) {
    output = std::max<int64_t>(0, (input - 1) * stride + span() + output_padding - padding);
    return;
  }
  const int64_t room = input + padding - span();
  output = room < 0 ? 0 : room / stride + 1;
}

int64_t Geometry::Volume(int64_t Axis::* field) const {
  int64_t volume = 1;
  for (const Axis& axis : axes) volume = Times(volume, axis.*field);
  return volume;
}

Dims Geometry::Each(int64_t Axis::* field) const {
  Dims values;
  values.reserve(axes.size());
  for (const Axis& axis : axes) values.push_back(axis.*field);
  return values;
}

Dims Geometry::InputShape() const { return Shape(batch, in_channels, axes, &Axis::input); }

Dims Geometry::OutputShape() const { return Shape(batch, out_channels, axes, &Axis::output); }

Dims Geometry::WeightShape() const {
  return transposed ? Shape(in_channels, group_out(), axes, &Axis::kernel)
                    : Shape(out_channels, group_in(), axes, &Axis::kernel);
}

int64_t Geometry::ChannelOfWeight(int64_t index) const {
  const int64_t filter = index / Volume(&Axis::kernel);
  if (!transposed) return filter / group_in();
  return filter / group_out() / group_in() * group_out() + filter % group_out();
}

int64_t Geometry::Taps() const { return Times(group_in(), Volume(&Axis::kernel)); }

bool Geometry::IsPossible() const {
  return std::ranges::all_of(axes, [](const Axis& axis) { return axis.output > 0; });
}

}  // namespace convfuzz

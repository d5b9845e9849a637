#include "backends/onednn/weights.h"

#include <algorithm>
#include <numeric>

namespace convfuzz::onednn {
namespace {

View PlainFormat(size_t dims, const WeightStorage& storage) {
  Dims order(dims);
  std::iota(order.begin(), order.end(), 0);
  if (dims < 4) return {order};
  if (storage.layout == Order::kChannelsLast) {
    std::rotate(order.begin() + 2, order.begin() + 3, order.end());
  } else if (!storage.layout && storage.hwigo) {
    std::rotate(order.begin(), order.begin() + 2, order.begin() + 3);
    std::rotate(order.begin(), order.begin() + 3, order.end());
  }
  return {order};
}

}  // namespace

void ShapeAsWeights(Argument& argument, const Dims& shape, const Geometry& conv,
                    const WeightStorage& storage) {
  Dims grouped = shape;
  grouped[0] /= conv.groups;
  grouped.insert(grouped.begin(), conv.groups);
  if (conv.transposed && shape.size() > 1) argument.swapped = 1;
  argument.shape = argument.Listed(grouped);
  if (storage.view) {
    Dims strides = storage.view->Strides(shape);
    strides.insert(strides.begin(), strides[0] * grouped[1]);
    argument.strides = argument.Listed(strides);
  } else {
    argument.strides = PlainFormat(grouped.size(), storage).Strides(argument.shape);
  }
  if (conv.groups > 1 || argument.slot.depthwise) return;
  argument.shape.erase(argument.shape.begin());
  argument.strides.erase(argument.strides.begin());
  if (argument.swapped) argument.swapped = 0;
}

}  // namespace convfuzz::onednn

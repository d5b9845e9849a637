// A second convolution: forward, with no bias, and alike on every axis. Its one operand is its
// weight, of the first weight's type and with one scale.
#pragma once

#include "harness/nodes/node.h"

namespace convfuzz::node {

struct LaterConv : Node {
  static constexpr Kind kKind{.name = "conv", .convolves = true};
  // How many of its taps are not zero in exact data, per output.
  static constexpr int64_t kLiveTaps = 3;

  int64_t out_channels = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;

  static constexpr auto Schema() {
    using enum Presence;
    return std::tuple(
        Key("out_channels", &LaterConv::out_channels, kAlways),
        Key("kernel", &LaterConv::kernel, kAlways), Key("stride", &LaterConv::stride, kAlways),
        Key("padding", &LaterConv::padding, kAlways), Key("groups", &LaterConv::groups, kAlways));
  }

  void Check(auto& rules, int64_t& channels) const {
    rules.Range("then.out_channels", out_channels, 1);
    rules.Range("then.kernel", kernel, 1);
    rules.Range("then.stride", stride, 1);
    rules.Range("then.padding", padding, 0);
    rules.Require(groups >= 1 && channels % groups == 0 && out_channels % groups == 0,
                  "then.groups is {}, which does not divide both {} and {} channels", groups,
                  channels, out_channels);
    channels = out_channels;
  }

  std::optional<Geometry> GeometryAfter(const Geometry& earlier) const {
    Geometry conv{false, earlier.batch, earlier.out_channels, out_channels, groups};
    for (const Axis& from : earlier.axes) {
      Axis& axis = conv.axes.emplace_back(from.output, kernel, stride, 1, padding, padding, 0, 0);
      if (from.output > 0) axis.Resolve(false);
    }
    return conv;
  }

  void Draw(auto& random) {
    kernel = random.Pick({1, 3});
    padding = kernel / 2;
    stride = random.Pick({1, 1, 2});
    out_channels = random.Pick({1, 2, 3, 8, 16});
    groups = random.Pick({1, 2});
  }

  // With any groups it is depthwise, and stays so.
  void Repair(int64_t& channels) {
    if (groups > 1) groups = out_channels = channels;
    channels = out_channels;
  }

  static constexpr size_t kSizes = 4;
  void Resize(size_t which, const std::function<int64_t(int64_t)>& change) {
    int64_t& size = *std::array{&out_channels, &stride, &groups, &kernel}[which];
    size = change(size);
    padding = std::min(padding, kernel / 2);
  }
  int64_t Size() const { return out_channels + kernel + stride + groups - 4; }

  void Reserve(Headroom& headroom) const { headroom.largest_level /= kLiveTaps; }
  std::vector<Tensor> Operands(OperandSource& source) const { return {source.Weight()}; }
  void Compute(Computation& value, const Site& site) const {
    value.Convolve(site.conv, site.operands[0], nullptr);
  }
  bool operator==(const LaterConv&) const = default;
};

template <>
struct Numbered<7> : std::type_identity<LaterConv> {};

}  // namespace convfuzz::node

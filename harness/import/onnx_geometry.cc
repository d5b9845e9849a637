#include "harness/import/onnx_geometry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

// `count` numbers from `min` up, which are `fallback` if the node has no such attribute.
Dims Attribute(const OnnxNode& node, const std::string& key, size_t count, int64_t min,
               int64_t fallback) {
  const auto found = node.integers.find(key);
  Dims values = found == node.integers.end() ? Dims(count, fallback) : found->second;
  if (values.size() != count) {
    throw InputError(fmt::format("{} has {} values, not {}", key, values.size(), count));
  }
  if (std::ranges::min(values) < min || std::ranges::max(values) > kMaxDimension) {
    throw InputError(fmt::format("{} is {}, outside {} to {}", key, values, min, kMaxDimension));
  }
  return values;
}

// ConvTranspose's output_shape overrides its pads, and lengthens the output if it must.
void PadToOutputShape(const OnnxNode& node, bool extra_goes_last, Case& c) {
  const size_t rank = c.rank();
  const bool has_batch_and_channels = node.integers.at("output_shape").size() == rank + 2;
  const Dims shape = Attribute(node, "output_shape", rank + (has_batch_and_channels ? 2 : 0), 1, 1);
  std::vector<PadPair> pairs;
  Dims output_padding;
  for (size_t i = 0; i < rank; ++i) {
    const Axis axis{c.inputs[0][2 + i], c.kernel[i], c.stride[i], c.dilation[i]};
    const int64_t excess = (axis.input - 1) * axis.stride + axis.span() + c.OutputPadding(0)[i] -
                           shape[shape.size() - rank + i];
    const int64_t total = std::max<int64_t>(excess, 0);
    const int64_t begin = extra_goes_last ? total / 2 : total - total / 2;
    pairs.push_back({begin, total - begin});
    output_padding.push_back(c.OutputPadding(0)[i] + total - excess);
  }
  c.padding = Spelled(pairs);
  c.output_padding = {Spelled(output_padding)};
}

void ReadPadding(const OnnxNode& node, Case& c) {
  static const std::map<std::string, PaddingKind> kAutomatic = {
      {"VALID", PaddingKind::kValid},
      {"SAME_UPPER", PaddingKind::kSameUpper},
      {"SAME_LOWER", PaddingKind::kSameLower}};
  const std::string mode = node.strings.contains("auto_pad") ? node.strings.at("auto_pad") : "";
  if (!kAutomatic.contains(mode) && !mode.empty() && mode != "NOTSET") {
    throw InputError(fmt::format("auto_pad is \"{}\", which ONNX does not have", Excerpt(mode)));
  }
  const size_t rank = c.rank();
  if (c.transposed()) c.output_padding = {Spelled(Attribute(node, "output_padding", rank, 0, 0))};
  if (c.transposed() && node.integers.contains("output_shape")) {
    PadToOutputShape(node, mode == "SAME_UPPER", c);
  } else if (kAutomatic.contains(mode)) {
    const bool pads_agree = mode == "VALID"
                                ? std::ranges::max(Attribute(node, "pads", 2 * rank, 0, 0)) == 0
                                : !node.integers.contains("pads");
    if (!pads_agree) throw Skip{"it has both pads and auto_pad, which ONNX forbids"};
    c.padding = {kAutomatic.at(mode)};
  } else {
    const Dims pads = Attribute(node, "pads", 2 * rank, 0, 0);
    std::vector<PadPair> pairs(rank);
    for (size_t i = 0; i < rank; ++i) pairs[i] = {pads[i], pads[rank + i]};
    c.padding = Spelled(pairs);
  }
}

void RequireKnownAttributes(const OnnxNode& node) {
  std::set<std::string> known = {"dilations", "group", "kernel_shape", "pads", "strides"};
  if (node.op == "ConvTranspose") known.insert({"output_padding", "output_shape"});
  std::vector<std::string> unknown = node.others;
  for (const auto& [key, values] : node.integers) {
    if (!known.contains(key)) unknown.push_back(key);
  }
  for (const auto& [key, text] : node.strings) {
    if (key != "auto_pad") unknown.push_back(key);
  }
  if (unknown.empty()) return;
  throw Skip{fmt::format("its attribute {} has a name or a type that {} does not take",
                         Excerpt(unknown[0]), node.op)};
}

}  // namespace

Case ReadOnnxGeometry(const OnnxNode& node, const Dims& input, const Dims& weight) {
  RequireKnownAttributes(node);
  if (input.size() < 3 || input.size() != weight.size()) {
    throw InputError(fmt::format("the input has {} dimensions and the weights have {}",
                                 input.size(), weight.size()));
  }
  const size_t rank = input.size() - 2;
  if (rank > 3) throw Skip{fmt::format("it has {} spatial axes", rank)};
  for (const Dims& shape : {input, weight}) {
    if (std::ranges::min(shape) < 0 || std::ranges::max(shape) > kMaxDimension) {
      throw Skip{fmt::format("the shape {} is outside 0 to {}", shape, kMaxDimension)};
    }
  }
  const Dims kernel(weight.begin() + 2, weight.end());
  if (node.integers.contains("kernel_shape") && node.integers.at("kernel_shape") != kernel) {
    throw InputError(fmt::format("kernel_shape is not the weights' {}", kernel));
  }
  Case c{{.op = node.op == "ConvTranspose" ? Op::kConvTranspose : Op::kConv,
          .kernel = Spelled(kernel),
          .stride = Spelled(Attribute(node, "strides", rank, 1, 1)),
          .dilation = Spelled(Attribute(node, "dilations", rank, 1, 1)),
          .groups = Attribute(node, "group", 1, 1, 1)[0]},
         {input}};
  c.out_channels = c.transposed() ? weight[1] * c.groups : weight[0];
  const int64_t in_channels = c.transposed() ? weight[0] : weight[1] * c.groups;
  if (in_channels != input[1]) {
    throw Skip{fmt::format("its input has {} channels, but its weights and group take {}", input[1],
                           in_channels)};
  }
  ReadPadding(node, c);
  return c;
}

}  // namespace convfuzz

#include "fuzzers/convfuzz/check_shapes.h"

#include <algorithm>
#include <functional>

#include "harness/case/graph.h"
#include "harness/case/validate.h"

namespace convfuzz {
namespace {

// Sizes grow and then shrink, and each axis takes every remainder of the strides below.
void SetSeveralShapes(Case& c) {
  const Dims base = c.inputs[0];
  c.inputs.clear();
  for (const int64_t growth : {4, 9, 2}) {
    Dims& shape = c.inputs.emplace_back(base);
    for (size_t axis = 2; axis < shape.size(); ++axis) shape[axis] += growth;
  }
  c.output_padding.resize(1);
}

// Only with a stride and a kernel above 1 does automatic padding depend on the size.
void PadAutomatically(Case& c, Op op, PaddingKind kind) {
  c.op = op;
  if (std::ranges::min(c.kernel.values) < 3) c.kernel = PerAxis::Scalar(3);
  c.stride = PerAxis::Scalar(2);
  c.padding = {kind};
  c.output_padding = {PerAxis::Scalar(0)};
}

void PadEachOutput(Case& c) {
  c.op = Op::kConvTranspose;
  c.stride = PerAxis::Scalar(2);
  c.padding = {};
  c.output_padding = {PerAxis::Scalar(0), PerAxis::Scalar(1), PerAxis::Scalar(0)};
}

}  // namespace

std::vector<NamedCase> OnSeveralShapes(const Case& base) {
  const std::vector<std::pair<std::string, std::function<void(Case&)>>> edits = {
      {"sizes", [](Case&) {}},
      {"batches", [](Case& c) { c.inputs[1][0] += 2; }},
      {"same_upper", [](Case& c) { PadAutomatically(c, Op::kConv, PaddingKind::kSameUpper); }},
      {"same_lower", [](Case& c) { PadAutomatically(c, Op::kConv, PaddingKind::kSameLower); }},
      {"transposed",
       [](Case& c) { PadAutomatically(c, Op::kConvTranspose, PaddingKind::kSameUpper); }},
      {"output_padding", PadEachOutput},
      {"pad",
       [](Case& c) { c.before = {{PadMode::kZeros, std::vector<PadPair>(c.rank(), {1, 2})}}; }},
      {"residual_add", [](Case& c) { c.then = {{node::ResidualAdd{}}}; }},
      {"second_conv", [](Case& c) { c.then = {{node::LaterConv{}}}; }},
      {"curves", [](Case& c) { c.then = {{node::Hardswish{}}, {node::LeakyRelu{}}}; }},
      {"gradients", [](Case& c) { c.gradients = {Gradient::kInput, Gradient::kWeight}; }},
      {"gaps",
       [](Case& c) {
         c.layout = Layout{c.layout.value_or(Layout{Order::kChannelsLast}).order, 1, 1, 1};
       }},
  };
  std::vector<NamedCase> cases;
  for (const auto& [name, edit] : edits) {
    Case c = base;
    SetSeveralShapes(c);
    edit(c);
    if (IsWellFormed(c) && IsPossible(Resolve(c)))
      cases.push_back({"several_shapes/" + name, std::move(c)});
  }
  return cases;
}

}  // namespace convfuzz

#include "harness/case/graph.h"

#include <algorithm>
#include <limits>

namespace convfuzz {
namespace {

int64_t CountTaps(const std::vector<Graph>& graphs, bool at_every_output) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  int64_t total = 0;
  const auto add = [&](const Geometry& conv) {
    const int64_t positions =
        std::max(conv.transposed ? conv.Volume(&Axis::input) : 0,
                 !conv.transposed || at_every_output ? conv.Volume(&Axis::output) : 0);
    const int64_t products =
        Times(Times(conv.batch, positions), Times(conv.out_channels, conv.Taps()));
    total = products > kMost - total ? kMost : total + products;
  };
  for (const Graph& graph : graphs) {
    add(graph.conv);
    for (const Geometry& conv : graph.later_convs) add(conv);
  }
  return total;
}

}  // namespace

const Geometry& Graph::ConvBefore(const std::vector<Step>& then, size_t step) const {
  const auto convs = std::ranges::count_if(std::span(then).first(step), &Step::Convolves);
  return convs == 0 ? conv : later_convs[convs - 1];
}

Graph Resolve(const Case& c, size_t input) {
  Graph graph{c.inputs[input]};
  Dims padded;
  if (!c.before.empty()) padded = graph.input;
  for (const node::Pad& pad : c.before) pad.Grow(padded);
  graph.conv = c.GeometryOn(c.before.empty() ? graph.input : padded, input);
  for (const Step& step : c.then) {
    const Geometry& earlier = graph.later_convs.empty() ? graph.conv : graph.later_convs.back();
    if (auto conv = step.Visit([&](const auto& node) { return node.GeometryAfter(earlier); }))
      graph.later_convs.push_back(*std::move(conv));
  }
  return graph;
}

std::vector<Graph> Resolve(const Case& c) {
  std::vector<Graph> graphs;
  graphs.reserve(c.inputs.size());
  for (size_t i = 0; i < c.inputs.size(); ++i) graphs.push_back(Resolve(c, i));
  return graphs;
}

std::vector<Output> OutputsOf(const Case& c, const Graph& graph) {
  std::vector<Output> outputs;
  outputs.emplace_back("result", c.OutputType(), graph.ShapeBefore(c.then, c.then.size()));
  for (size_t i = 0; i < c.then.size(); ++i) {
    if (c.then[i].kind().emits)
      outputs.emplace_back("then." + std::to_string(i), c.OutputType(),
                           graph.ShapeBefore(c.then, i));
  }
  const std::array<Dims, 3> shapes =
      c.gradients.empty()
          ? std::array<Dims, 3>{}
          : std::array{graph.input, graph.conv.WeightShape(), Dims{graph.conv.out_channels}};
  for (const Gradient gradient : AllValues<Gradient>()) {
    if (c.Wants(gradient))
      outputs.emplace_back("gradient." + std::string(Name(gradient)), c.dtype,
                           shapes[static_cast<size_t>(gradient)], gradient);
  }
  return outputs;
}

bool IsPossible(const std::vector<Graph>& graphs) {
  return std::ranges::all_of(graphs, [](const Graph& graph) { return graph.conv.IsPossible(); });
}

bool HasAnswer(const Case& c) { return !c.IsInvalid() && IsPossible(Resolve(c)); }

bool CanBeJudgedInBlocks(const Case& c) {
  return c.before.empty() && c.gradients.empty() && c.dtype != DType::kQint8Dynamic &&
         std::ranges::none_of(c.then, &Step::Convolves);
}

Footprint FootprintOf(const Case& c, const std::vector<Graph>& graphs) {
  Footprint footprint;
  const auto add = [&](int64_t elements, DType type) {
    const int64_t bytes = Times(elements, Facts(type).bytes);
    footprint.most_elements = std::max(footprint.most_elements, elements);
    footprint.most_bytes = std::max(footprint.most_bytes, bytes);
    footprint.bytes += std::min(bytes, int64_t{1} << 56);
  };
  add(Times(c.out_channels, graphs[0].conv.Taps()), c.WeightType());
  for (const Graph& graph : graphs) {
    add(Elements(graph.input), c.dtype);
    add(Times(Times(graph.conv.batch, c.out_channels), graph.conv.Volume(&Axis::output)),
        c.OutputType());
  }
  return footprint;
}

int64_t Products(const std::vector<Graph>& graphs) { return CountTaps(graphs, false); }

int64_t LoopTurns(const std::vector<Graph>& graphs) { return CountTaps(graphs, true); }

}  // namespace convfuzz

#include "harness/import/onednn_post_ops.h"

#include <fmt/format.h>

#include <cmath>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/import/words.h"

namespace convfuzz {
namespace {

using PostOpParts = std::vector<std::string_view>;

// The log says "eltwise_relu_use_dst_for_bwd" where benchdnn says "relu_dst".
std::string_view PostOpName(std::string_view name) {
  for (const std::string_view prefix : {"eltwise_", "binary_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"_use_dst_for_bwd", "_dst", "_v2"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

// NAME:ALPHA:BETA:SCALE
std::optional<Step> ActivationStep(std::string_view name, const PostOpParts& parts) {
  const auto alpha = NumberIn<float>(PartOr(parts, 1, "0"));
  const auto beta = NumberIn<float>(PartOr(parts, 2, "0"));
  if (NumberIn<float>(PartOr(parts, 3, "1")) != 1) return std::nullopt;
  if (name == "relu" && alpha == 0) return Step{node::Relu{}};
  if (name == "relu") {
    return node::LeakyRelu::Takes(alpha)
               ? std::optional(Step{node::LeakyRelu{.slope = NumberIn<double>(parts[1])}})
               : std::nullopt;
  }
  if (name == "logistic") return Step{node::Sigmoid{}};
  if (name == "hardswish") {
    // Version 2's has no parameters, and a log rounds a sixth.
    const bool is_usual =
        (alpha == 0 && beta == 0) || (std::abs(6 * alpha - 1) < 1e-4 && beta == 0.5);
    return is_usual ? std::optional(Step{node::Hardswish{}}) : std::nullopt;
  }
  const auto [min, max] = name == "clip" ? std::pair{alpha, beta} : std::pair{0.0F, alpha};
  if (min == 0 && max == 6) return Step{node::Relu6{}};
  if (min == 0 && max > 0 && std::isinf(max)) return Step{node::Relu{}};
  return Step{node::Clamp{.min = min, .max = max}};
}

// sum:SCALE:ZERO_POINT:TYPE. Between codes, the first two only bring the addend to the sum's scale.
std::optional<Step> SumStep(const PostOpParts& parts, const OnednnProblem& problem, const Case& c) {
  const auto scale = NumberIn<float>(PartOr(parts, 1, "1"));
  const auto zero_point = NumberIn<int32_t>(PartOr(parts, 2, "0"));
  const std::string& type = problem.destination.type;
  const bool is_plain = IsCoded(c.dtype) ? scale > 0 : scale == 1 && zero_point == 0;
  if (!is_plain || PartOr(parts, 3, type) != type) return std::nullopt;
  return Step{node::ResidualAdd{}};
}

// add:TYPE:MASK, whose mask has a bit for each dimension that the addend has in full.
std::optional<Step> AddStep(const PostOpParts& parts, const Dims& shape) {
  const std::string_view policy = PartOr(parts, 2, "common");
  static const std::map<std::string_view, int> kMasks = {
      {"common", 0},     {"per_dim_0", 1}, {"per_dim_1", 2}, {"per_oc", 2},
      {"per_dim_01", 3}, {"per_dim_2", 4}, {"per_dim_3", 8}, {"per_tensor", -1}};
  const int mask = kMasks.contains(policy) ? kMasks.at(policy) : NumberIn<int>(policy);
  int long_dimensions = 0;
  for (size_t i = 0; i < shape.size(); ++i) long_dimensions |= shape[i] != 1 ? 1 << i : 0;
  if (mask != -1 && (mask & long_dimensions) == (2 & long_dimensions))
    return Step{node::ChannelAdd{}};
  if ((mask & long_dimensions) == long_dimensions) return Step{node::ResidualAdd{}};
  return std::nullopt;
}

// dw:k3s2p1:TYPE. oneDNN pads the end to give ceil(size / stride), and a step pads both ends alike.
std::optional<Step> DepthwiseStep(const PostOpParts& parts, const OnednnProblem& problem,
                                  const Dims& shape) {
  const std::string_view sizes = PartOr(parts, 1, "");
  const size_t s = sizes.find('s');
  const size_t p = sizes.find('p', s);
  if (!sizes.starts_with('k') || p == std::string_view::npos) {
    throw InputError(
        fmt::format("dw has \"{}\" where k3s1p1 or the like should be", Excerpt(sizes)));
  }
  const node::LaterConv step{.out_channels = shape[1],
                             .kernel = NumberIn<int32_t>(sizes.substr(1, s - 1)),
                             .stride = NumberIn<int32_t>(sizes.substr(s + 1, p - s - 1)),
                             .padding = NumberIn<int32_t>(sizes.substr(p + 1)),
                             .groups = shape[1]};
  if (step.stride < 1 || PartOr(parts, 2, "f32") != problem.destination.type) return std::nullopt;
  for (size_t i = 2; i < shape.size(); ++i) {
    if ((shape[i] + 2 * step.padding - step.kernel) / step.stride != (shape[i] - 1) / step.stride) {
      return std::nullopt;
    }
  }
  return Step{step};
}

std::optional<Step> StepOf(std::string entry, const OnednnProblem& problem, const Case& c) {
  if (entry.starts_with("dw_")) entry[2] = ':';  // Before version 2.6.
  const PostOpParts parts = SplitAt(entry, ':');
  const std::string_view name = PostOpName(parts[0]);
  const Dims shape = Resolve(c, 0).ShapeBefore(c.then, c.then.size());
  if (name == "relu" || name == "clip" || name == "bounded_relu" || name == "brelu" ||
      name == "logistic" || name == "hardswish") {
    return ActivationStep(name, parts);
  }
  if (name == "sum") return SumStep(parts, problem, c);
  if (name == "add") return AddStep(parts, shape);
  if (name == "dw") return DepthwiseStep(parts, problem, shape);
  return std::nullopt;
}

}  // namespace

void ReadOnednnPostOps(const OnednnProblem& problem, Case& c) {
  const auto found = problem.attributes.find("attr-post-ops");
  if (found == problem.attributes.end()) return;
  for (const std::string_view entry : SplitAt(found->second, '+')) {
    if (entry.empty()) continue;
    const std::optional<Step> step = StepOf(std::string(entry), problem, c);
    if (!step) throw Skip{fmt::format("a case cannot have the post-op {}", Excerpt(entry))};
    if (c.then.size() >= kMaxSteps)
      throw Skip{fmt::format("it has more than {} post-ops", kMaxSteps)};
    c.then.push_back(*step);
    if (step->Is<node::LaterConv>() && problem.depthwise_has_bias) {
      c.then.push_back({node::ChannelAdd{}});
    }
  }
}

}  // namespace convfuzz

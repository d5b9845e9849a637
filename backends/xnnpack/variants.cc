#include "backends/xnnpack/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/xnnpack/translation.h"

namespace convfuzz::xnnpack {
namespace {

using Patterns = std::vector<std::vector<std::string>>;

Patterns Joined(Patterns first, const Patterns& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Patterns Avoided(Api api) {
  Patterns everywhere = {
      {"rank=3"},
      {"dtype=bf16"},
      {"dtype=qint16"},
      {"dtype=qint8_dynamic"},
      {"mixed_output"},
      {"mixed_weights", "!dtype=f32", "!dtype=f16", "!dtype=quint8"},
      {"dtype=f32", "mixed_weights", "!weight_dtype=f16"},
      {"dtype=f16", "mixed_weights", "!weight_dtype=f32"},
      {"dtype=quint8", "!weight_dtype=quint8"},
      {"per_channel", "!dtype=qint8"},
      {"per_channel", "weight_zero_point"},
      {"input_row_gap"},
      {"weight_layout=channels_first"},
      {"weight_layout=channels_last", "transposed"},
      {"runtime_weights"},
      {"then=batch_norm"},
      {"invalid_argument", "!invalid=kernel", "!invalid=stride", "!invalid=dilation",
       "!invalid=groups"},
      {"invalid=input_shape"},
      {"invalid_negative"},
      {"invalid_enormous"},
      {"invalid_length"},
  };
  if (!kHasPerChannelDeconvolution) everywhere.push_back({"per_channel", "transposed"});
  if (!kWidensWeights || api != Api::kSubgraph)
    everywhere.push_back({"dtype=f32", "mixed_weights"});
  Patterns subgraph = {
      {"layout=channels_first"},     {"noncontiguous"},
      {"output_padding_changes"},    {"pad_mode=reflect"},
      {"pad_mode=replicate"},        {"pad_mode=circular"},
      {"bias_scale", "per_channel"}, {"invalid=groups", "grouped", "in_channel_single"},
  };
  if (!kHasElementwiseInEveryType) {
    subgraph = Joined(subgraph, {{"dtype=f16", "then=channel_add"},
                                 {"quantized", "then=leaky_relu"},
                                 {"quantized", "then=hardswish"},
                                 {"quantized", "then=sigmoid"}});
  }
  if (!kReshapes) subgraph.push_back({"shape_changes"});
  if (api == Api::kSubgraph) return Joined(everywhere, subgraph);
  const Patterns one_operator = Joined(everywhere, {{"before=pad"},
                                                    {"then_chain"},
                                                    {"followed", "!activation"},
                                                    {"bias_scale"},
                                                    {"invalid_argument", "!invalid_zero"},
                                                    {"dtype=qint8", "weight_zero_point"}});
  if (api == Api::kOperator) return Joined(one_operator, {{"layout=channels_first"}});
  // Left are pointwise, depthwise 3x3 and 5x5, and a first layer of 3x3 at stride 2.
  const Patterns nchw = {
      {"layout=channels_last"},
      {"transposed"},
      {"!dtype=f32"},
      {"pointwise", "grouped"},
      {"pointwise", "strided"},
      {"pointwise", "padded"},
      {"kernel_even"},
      {"kernel_large"},
      {"kernel_nonsquare"},
      {"stride_large"},
      {"stride_nonsquare"},
      {"pad_reaches_kernel"},
      {"spatial_kernel", "rank=1"},
      {"spatial_kernel", "dilated"},
      {"spatial_kernel", "!padded"},
      {"spatial_kernel", "pad_asymmetric", "!strided"},
      {"spatial_kernel", "in_channels_several", "!strided"},
      {"spatial_kernel", "out_channels_several", "!strided"},
      {"grouped", "in_channels_several"},
      {"grouped", "out_channels_several"},
  };
  return Joined(one_operator, nchw);
}

}  // namespace

std::vector<Variant> Variants() {
  std::vector<Variant> variants;
  for (const Api api : AllValues<Api>()) {
    if (api == Api::kNchw && !HasNchwOperators()) continue;
    for (const int threads : {1, 2}) {
      // A runtime's nodes are the same operators, and it always runs on its pool.
      if (api == Api::kSubgraph && threads > 1) continue;
      variants.push_back(
          {.options = fmt::format("api={},threads={}", Name(api), threads), .avoid = Avoided(api)});
    }
  }
  return variants;
}

Answer<Settings> ReadSettings(const Options& variant) {
  const std::optional<Api> api = FromName<Api>(variant.Get("api", Name(Api::kSubgraph)));
  const std::string threads = variant.Get("threads", "1");
  if (!api || (threads != "1" && threads != "2")) {
    return Refuse(Status::kHarnessError, "xnnpack takes api=subgraph|operator|nchw,threads=1|2");
  }
  return Settings{*api, threads == "1" ? 1 : 2};
}

std::optional<Numerics> NumericsFor(const Case& c) {
  if (c.dtype == DType::kF16) {
    return Numerics{.accumulator = DType::kF16,
                    .source =
                        "XNNPACK's kernels in src/f16-gemm and src/f16-dwconv round the "
                        "sum to f16 after each product"};
  }
  const bool adds = std::ranges::any_of(c.then, [](const Step& step) {
    return step.Is<node::ChannelAdd>() || step.Is<node::ResidualAdd>();
  });
  if (!IsCoded(c.dtype)) return std::nullopt;
  Numerics numerics{
      .source =
          "XNNPACK's xnn_init_qs8_add_minmax_scalar_params: an add's multipliers have "
          "20 bits; xnn_init_qs8_lrelu_scalar_params: a slope is in 256ths"};
  if (adds) numerics.requantization_bits = 20;
  for (const Step& step : c.then) {
    if (const auto* leaky = step.As<node::LeakyRelu>()) {
      numerics.slope_error =
          std::max(numerics.slope_error, std::abs(std::remainder(leaky->slope, 1.0 / 256)));
    }
  }
  return adds || numerics.slope_error > 0 ? std::optional(numerics) : std::nullopt;
}

}  // namespace convfuzz::xnnpack

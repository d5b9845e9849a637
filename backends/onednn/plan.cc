#include "backends/onednn/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "harness/worker/guarded_tensor.h"

namespace convfuzz::onednn {
namespace {

// The rules are those of "Depthwise Post-op" in doc/programming_model/attributes_post_ops.md.
std::optional<std::string> FindUnfusable(const Problem& problem) {
  for (const Graph& graph : problem.graphs) {
    if (graph.later_convs.empty()) continue;
    const Geometry& first = graph.conv;
    const Geometry& second = graph.later_convs[0];
    if (graph.later_convs.size() > 1 || second.group_in() != 1 || second.group_out() != 1) {
      return "only one depthwise convolution can be a post-op";
    }
    if (first.transposed || first.axes.size() != 2 || first.Volume(&Axis::kernel) != 1 ||
        first.Each(&Axis::input) != first.Each(&Axis::output)) {
      return "a depthwise post-op must follow a 2-D 1x1 convolution that keeps its size";
    }
    for (const Axis& axis : second.axes) {
      if (axis.output != (axis.input + axis.stride - 1) / axis.stride) {
        return "a depthwise post-op's output is its input divided by its stride";
      }
    }
    if (problem.output_quantization.zero_point != 0) {
      return "a depthwise post-op's input has no zero point";
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindInexpressible(const Problem& problem) {
  const Case& c = problem.spelled;
  if (c.dtype == DType::kQint8Dynamic) return "oneDNN does not quantize inputs itself";
  if (c.dtype == DType::kQint16 || c.OutputType() == DType::kQint16) return "oneDNN has no int16";
  if (IsCoded(c.WeightType()) && !IsCoded(c.dtype)) return "scales are for int8 inputs only";
  if (problem.weight.quantization.zero_point != 0) return "weights have no zero point";
  if (!c.before.empty()) return "oneDNN has no pad operator";
  if (CountSteps<node::BatchNorm>(c.then) > 0) return "batch norm is not a post-op";
  if (CountSteps<node::SecondConsumer>(c.then) > 0) return "post-ops keep no intermediate value";
  return FindUnfusable(problem);
}

// Dense strides, with the dimensions in `order` from outermost to innermost.
Dims StridesInOrder(const Dims& shape, const std::vector<size_t>& order) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0; stride *= shape[order[i]]) strides[order[i]] = stride;
  return strides;
}

// As [groups, out, in, kernel...], transposed or not. PyTorch's transposed order has `in` first.
Tensor GroupedWeights(const Tensor& weight, const Geometry& conv) {
  Tensor grouped = weight;
  grouped.shape = conv.Each(&Axis::kernel);
  const int64_t bytes = Elements(grouped.shape) * Facts(weight.type).bytes;
  const int64_t ins = conv.group_in();
  const int64_t outs = conv.group_out();
  grouped.shape.insert(grouped.shape.begin(), {conv.groups, outs, ins});
  if (!conv.transposed) return grouped;
  for (int64_t in = 0; in < conv.in_channels; ++in) {
    for (int64_t out = 0; out < outs; ++out) {
      std::copy_n(&weight.bytes[(in * outs + out) * bytes], bytes,
                  &grouped.bytes[((in / ins * outs + out) * ins + in % ins) * bytes]);
    }
  }
  return grouped;
}

// A case's weight layout orders oneDNN's dimensions, transposed or not. Without one, this is the
// plain format that oneDNN pairs with the activations': goihw or hwigo.
std::vector<size_t> WeightOrder(const Geometry& conv, std::optional<Order> weight_layout,
                                bool hwigo) {
  std::vector<size_t> order(3 + conv.axes.size());
  std::iota(order.begin(), order.end(), 0);
  if (weight_layout) {
    if (weight_layout == Order::kChannelsLast) std::rotate(&order[2], &order[3], &order.back() + 1);
  } else if (hwigo) {
    std::rotate(order.begin(), order.begin() + 2, order.begin() + 3);
    std::rotate(order.begin(), order.begin() + 3, order.end());
  }
  return order;
}

// A bias or an addend has no scale in oneDNN, so it must come in the units of what it is added to.
// Its codes are kept if they already do.
template <typename Unit>
Tensor InUnits(const Tensor& tensor, Unit unit_of_index) {
  const Quantization& quantization = tensor.quantization;
  const std::vector<double> stored = tensor.Values();
  std::vector<double> values(stored.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const double factor = double{quantization.Scale(i)} / unit_of_index(i);
    values[i] = (stored[i] - quantization.zero_point) * factor;
  }
  return values == stored ? tensor : Tensor::From(DType::kF32, tensor.shape, values);
}

class Translator {
 public:
  Translator(const Problem& problem, const Settings& settings)
      : problem_(problem),
        c_(problem.spelled),
        conv_(problem.graphs[0].conv),
        version2_(settings.major_version == 2),
        fused_(CountSteps<node::LaterConv>(c_.then) > 0),
        layout_(c_.layout.value_or(Layout{
            settings.format == Format::kPlain ? Order::kChannelsFirst : Order::kChannelsLast})),
        plan_{.settings = settings, .guard = c_.guard, .transposed = c_.transposed()} {}

  Plan Finish() && {
    for (const Axis& axis : conv_.axes) {
      plan_.strides.push_back(axis.stride);
      plan_.dilates.push_back(axis.dilation - 1);
    }
    plan_.runtime_weights = c_.runtime_weights;
    plan_.repacks = c_.dtype != DType::kQint8 && Input().zero_point == 0;
    for (size_t input = 0; input < problem_.graphs.size(); ++input) AddCall(input);
    AddWeights("weights", {Slot::kWeights}, problem_.weight, conv_);
    if (problem_.bias) AddBias();
    if (IsCoded(c_.dtype)) AddQuantization();
    for (size_t step = 0; step < c_.then.size(); ++step) AddPostOp(step);
    return std::move(plan_);
  }

 private:
  const Quantization& Input() const { return problem_.inputs[0].quantization; }
  const Quantization& Output() const { return problem_.output_quantization; }
  // What 1 means to a post-op. Version 2 has divided by the output's scale by then.
  float PostOpUnit() const { return version2_ ? Output().Scale() : 1; }

  void AddCall(size_t input) {
    const Graph& graph = problem_.graphs[input];
    const bool any = plan_.settings.format == Format::kAny;
    const Tensor& src = problem_.inputs[input];
    const Dims dst = graph.ShapeBefore(c_.then, c_.then.size());
    Call call{
        .src = {"input",
                {Slot::kSrc},
                src,
                Strides(src.shape, layout_.order, layout_.input_channel_gap, layout_.input_row_gap),
                any},
        .dst = {"output",
                {Slot::kDst},
                {c_.OutputType(), dst},
                Strides(dst, layout_.order, layout_.output_channel_gap),
                any || fused_},
        .conv_shape = graph.conv.OutputShape(),
        .possible = graph.conv.IsPossible(),
        .primitive = static_cast<size_t>(std::ranges::find(problem_.graphs, graph) -
                                         problem_.graphs.begin())};
    for (const Axis& axis : graph.conv.axes) {
      call.padding_left.push_back(axis.pad_begin);
      call.padding_right.push_back(axis.pad_end - axis.output_padding);
    }
    plan_.calls.push_back(std::move(call));
  }

  void AddWeights(const char* name, Slot slot, const Tensor& weight, const Geometry& conv) {
    Tensor tensor = GroupedWeights(weight, conv);
    const bool any = plan_.settings.format != Format::kPlain || slot.depthwise;
    const bool hwigo = !any && layout_.order == Order::kChannelsLast;
    Dims strides = StridesInOrder(tensor.shape, WeightOrder(conv, c_.weight_layout, hwigo));
    if (conv.groups == 1 && !slot.depthwise) {
      tensor.shape.erase(tensor.shape.begin());
      strides.erase(strides.begin());
    }
    plan_.constants.push_back({name, slot, std::move(tensor), std::move(strides), any});
  }

  // Version 2 adds the bias to the accumulator; version 3 adds it after scaling.
  void AddBias() {
    const auto unit = [this](size_t channel) {
      return version2_ ? Input().Scale() * problem_.weight.quantization.Scale(channel) : 1;
    };
    plan_.constants.push_back({"bias", {Slot::kBias}, InUnits(*problem_.bias, unit), {1}});
  }

  void AddList(const char* name, Slot slot, DType type, const std::vector<double>& values,
               int mask = 0) {
    plan_.constants.push_back(
        {name, slot, Tensor::From(type, {std::ssize(values)}, values), {1}, false, mask});
  }

  void AddScales(const char* name, Slot::Role role, const Quantization& quantization,
                 bool depthwise = false) {
    const std::vector<float>& scales = quantization.scales;
    if (scales.size() <= 1 && quantization.Scale() == 1) return;
    const int per_channel = conv_.groups > 1 ? 0b11 : 0b1;
    AddList(name, {role, Slot::kScales, depthwise}, DType::kF32, {scales.begin(), scales.end()},
            scales.size() > 1 ? per_channel : 0);
  }

  void AddZeroPoint(const char* name, Slot::Role role, double zero_point) {
    if (zero_point != 0) AddList(name, {role, Slot::kZeroPoints}, DType::kInt32, {zero_point});
  }

  void AddQuantization() {
    AddZeroPoint("input_zero_point", Slot::kSrc, Input().zero_point);
    AddZeroPoint("output_zero_point", Slot::kDst, Output().zero_point);
    if (!version2_) {
      AddScales("input_scale", Slot::kSrc, Input());
      AddScales("weight_scales", Slot::kWeights, problem_.weight.quantization);
      AddScales("output_scale", Slot::kDst, Output());
      return;
    }
    for (const double scale : problem_.weight.quantization.scales) {
      plan_.output_scales.push_back(static_cast<float>(Input().Scale() * scale / Output().Scale()));
    }
    if (plan_.output_scales == std::vector<float>{1}) plan_.output_scales.clear();
  }

  Argument Addend(const char* name, size_t step, const Tensor& tensor, const Dims& shape) const {
    Tensor addend = InUnits(tensor, [this](size_t) { return PostOpUnit(); });
    addend.shape = shape;
    const Slot slot{.role = Slot::kSrc1, .post_op = static_cast<int>(step)};
    return {name, slot, std::move(addend), Strides(shape, layout_.order)};
  }

  PostOp AddResidual(size_t step) {
    const std::vector<Tensor>& addends = problem_.operands[step];
    // A sum reads the output's own memory, so there is room for one, of the output's type.
    const bool sums = plan_.settings.residual == Residual::kSum && !fused_ &&
                      addends[0].type == c_.OutputType() &&
                      std::ranges::count(plan_.post_ops, PostOp::kSum, &PostOp::kind) == 0;
    for (size_t input = 0; input < addends.size(); ++input) {
      Call& call = plan_.calls[input];
      if (sums) {
        call.dst.tensor.bytes = addends[input].bytes;
      } else {
        call.residuals.push_back(Addend("residual", step, addends[input], addends[input].shape));
        // A fused convolution leaves an addend's `any` unresolved.
        call.residuals.back().any = call.dst.any && !fused_;
      }
    }
    if (!sums) return {PostOp::kAdd};
    const Quantization& quantization = addends[0].quantization;
    return {.kind = PostOp::kSum,
            .scale = quantization.Scale() / PostOpUnit(),
            .zero_point = quantization.zero_point};
  }

  PostOp AddDepthwise(size_t step) {
    const Tensor& weight = problem_.operands[step][0];
    AddWeights("depthwise_weights", {.role = Slot::kWeights, .depthwise = true}, weight,
               problem_.graphs[0].later_convs[0]);
    if (!version2_) {
      AddScales("depthwise_weight_scale", Slot::kWeights, weight.quantization, true);
      AddScales("depthwise_output_scale", Slot::kDst, Output(), true);
    }
    const auto& conv = *c_.then[step].As<node::LaterConv>();
    return {.kind = PostOp::kDepthwise,
            .scale = weight.quantization.Scale(),
            .kernel = conv.kernel,
            .stride = conv.stride,
            .padding = conv.padding};
  }

  Eltwise EltwiseOf(const Step& step) const {
    if (step.Is<node::Relu>()) return {Eltwise::kRelu};
    if (const auto* leaky = step.As<node::LeakyRelu>())
      return {Eltwise::kRelu, static_cast<float>(leaky->slope)};
    if (step.Is<node::Sigmoid>()) return {Eltwise::kLogistic};
    // Version 2's has no parameters.
    if (step.Is<node::Hardswish>())
      return version2_ ? Eltwise{Eltwise::kHardswish} : Eltwise{Eltwise::kHardswish, 1.0F / 6, 0.5};
    const auto [low, high] = step.Bounds().value();
    return {Eltwise::kClip, low / PostOpUnit(), high / PostOpUnit()};
  }

  void AddPostOp(size_t step) {
    const Step& own = c_.then[step];
    if (own.kind().sort == "activation") {
      plan_.post_ops.push_back({PostOp::kEltwise, EltwiseOf(own)});
    } else if (own.Is<node::ChannelAdd>()) {
      Dims shape(2 + c_.rank(), 1);
      shape[1] = c_.out_channels;
      plan_.constants.push_back(Addend("channel_addend", step, problem_.operands[step][0], shape));
      plan_.post_ops.push_back({PostOp::kAdd});
    } else {
      plan_.post_ops.push_back(own.Convolves() ? AddDepthwise(step) : AddResidual(step));
    }
  }

  const Problem& problem_;
  const Case& c_;
  const Geometry& conv_;
  const bool version2_;
  const bool fused_;
  const Layout layout_;
  Plan plan_;
};

}  // namespace

std::string_view TypeName(DType type) {
  constexpr auto kNames = NameList("f32", "f16", "bf16", "s8", "u8", "undef", "undef", "s32");
  static_assert(kNames.size() == NamesOf(DType{}).size());
  return kNames[static_cast<size_t>(type)];
}

// oneDNN's size for a strided tensor includes the gap after its last element, so it may read that.
GuardedBuffer::Placement Argument::Placement(GuardSide side) const {
  if (Elements(tensor.shape) == 0) return {side};
  int64_t size = 1;
  int64_t extent = 1;
  for (size_t i = 0; i < strides.size(); ++i) {
    if (tensor.shape[i] > 1) size = std::max(size, tensor.shape[i] * strides[i]);
    extent += (tensor.shape[i] - 1) * strides[i];
  }
  return {side, static_cast<size_t>((size - extent) * Facts(tensor.type).bytes)};
}

const Argument* Plan::Find(const Slot& slot, const Call& call) const {
  for (const std::vector<Argument>* arguments : {&constants, &call.residuals}) {
    const auto found = std::ranges::find(*arguments, slot, &Argument::slot);
    if (found != arguments->end()) return &*found;
  }
  return nullptr;
}

Answer<Plan> Translate(const Problem& problem, const Settings& settings) {
  if (auto reason = FindInexpressible(problem)) return Refuse(Status::kInexpressible, *reason);
  const std::vector<Step>& then = problem.spelled.then;
  if (settings.major_version == 2 && problem.output_quantization.Scale() != 1 &&
      CountSteps<node::Hardswish>(then) + CountSteps<node::Sigmoid>(then) > 0) {
    return Refuse(Status::kInexpressible,
                  "post-ops come after the output's scale, which a curve cannot undo");
  }
  return Translator(problem, settings).Finish();
}

}  // namespace convfuzz::onednn

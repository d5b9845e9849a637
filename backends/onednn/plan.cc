#include "backends/onednn/plan.h"

#include <algorithm>
#include <functional>

#include "backends/onednn/training.h"
#include "backends/onednn/weights.h"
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

bool IsActivation(const Step& step) { return step.kind().sort == "activation"; }

std::optional<std::string> FindInexpressible(const Problem& problem) {
  const Case& c = problem.spelled;
  if (c.dtype == DType::kQint8Dynamic) return "oneDNN does not quantize inputs itself";
  if (c.dtype == DType::kQint16 || c.OutputType() == DType::kQint16) return "oneDNN has no int16";
  if (IsCoded(c.WeightType()) && !IsCoded(c.dtype)) return "scales are for int8 inputs only";
  if (problem.weight.quantization.zero_point != 0) return "weights have no zero point";
  if (!c.before.empty()) return "oneDNN has no pad operator";
  if (CountSteps<node::BatchNorm>(c.then) > 0) return "batch norm is not a post-op";
  if (CountSteps<node::SecondConsumer>(c.then) > 0) return "post-ops keep no intermediate value";
  // "Input validation notes" in oneDNN's manual. Two infinities can add up to a NaN.
  if (CountSteps<node::Sigmoid>(c.then) > 0 &&
      std::ranges::any_of(AllValues<Special>(), [&](Special one) { return c.HasSpecial(one); })) {
    return "oneDNN disclaims NaN, and its sigmoid makes one a number";
  }
  if (!c.gradients.empty()) {
    if (CountSteps<node::LaterConv>(c.then) > 0) return "a depthwise post-op has no backward pass";
    if (!std::ranges::is_partitioned(c.then, std::not_fn(IsActivation))) {
      return "in training an activation is no post-op, so no add can be one after it";
    }
  }
  return FindUnfusable(problem);
}

// A bias or an addend has no scale in oneDNN, so it must come in the units of what it is added to.
// Its codes are kept if they already do.
template <typename Unit>
SharedTensor InUnits(const Tensor& tensor, Unit unit_of_index) {
  if (!IsCoded(tensor.type) && unit_of_index(0) == 1) return Borrow(tensor);
  constexpr int64_t kPiece = 1 << 16;  // A huge tensor would not fit as doubles.
  const Quantization& quantization = tensor.quantization;
  const int64_t count = Elements(tensor.shape);
  Tensor real{DType::kF32, tensor.shape, std::vector<std::byte>(count * sizeof(float))};
  bool same = true;
  for (int64_t first = 0; first < count; first += kPiece) {
    Tensor piece{tensor.type, {std::min(kPiece, count - first)}};
    piece.bytes.resize(piece.ByteCount());
    tensor.Read(first, piece.bytes);
    std::vector<double> values = piece.Values();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double factor = double{quantization.Scale(first + i)} / unit_of_index(first + i);
      const double stored = values[i];
      values[i] = (stored - quantization.zero_point) * factor;
      same &= values[i] == stored;
    }
    Store(DType::kF32, values,
          std::span(real.bytes).subspan(first * sizeof(float), values.size() * sizeof(float)));
  }
  return same ? Borrow(tensor) : std::make_shared<const Tensor>(std::move(real));
}

Argument Holding(const char* name, Slot slot, const SharedTensor& values, Dims strides,
                 bool any = false) {
  return {name, slot, values->type, values->shape, std::move(strides), values, any};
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
        plan_{.settings = settings,
              .guard = c_.guard,
              .transposed = c_.transposed(),
              .training = !c_.gradients.empty(),
              .invalid = c_.IsInvalid(),
              .weight_shape = problem.weight.shape} {}

  Answer<Plan> Finish() && {
    plan_.runtime_weights = c_.runtime_weights;
    plan_.repacks = c_.dtype != DType::kQint8 && Input().zero_point == 0 &&
                    plan_.algorithm() == Algorithm::kDirect;
    for (size_t input = 0; input < problem_.graphs.size(); ++input) {
      Answer<Operation> operation = OperationOf(problem_, input);
      if (!operation) return std::unexpected(operation.error());
      AddCall(input, *std::move(operation));
    }
    plan_.constants.push_back(Weights("weights", {Slot::kWeights}, problem_.weight, conv_,
                                      Fitting(c_.weight_view, problem_.weight)));
    if (problem_.bias) AddBias();
    if (IsCoded(c_.dtype)) AddQuantization();
    std::vector<Eltwise> activations;
    for (size_t step = 0; step < c_.then.size(); ++step) {
      if (plan_.training && IsActivation(c_.then[step])) {
        activations.push_back(EltwiseOf(c_.then[step]));
      } else {
        AddPostOp(step);
      }
    }
    for (size_t input = 0; plan_.training && input < plan_.calls.size(); ++input) {
      Call& call = plan_.calls[input];
      if (call.possible)
        AddTraining(call, c_, layout_.order, activations, plan_.constants[0], Gradients(input));
    }
    return std::move(plan_);
  }

 private:
  const Quantization& Input() const { return problem_.inputs[0].quantization; }
  const Quantization& Output() const { return problem_.output_quantization; }
  // What 1 means to a post-op. Version 2 has divided by the output's scale by then.
  float PostOpUnit() const { return version2_ ? Output().Scale() : 1; }

  bool ChoosesActivations() const { return plan_.settings.format == Format::kAny; }

  // An invalid shape may have another rank than its view.
  std::optional<View> Fitting(const std::optional<View>& view, const Tensor& tensor) const {
    return tensor.shape.size() == c_.rank() + 2 ? view : std::nullopt;
  }

  void AddCall(size_t input, Operation operation) {
    const Graph& graph = problem_.graphs[input];
    const Tensor& x = problem_.inputs[input];
    const std::optional<View> view = Fitting(c_.input_view, x);
    const Argument src = Holding(
        "input", {Slot::kSrc}, Borrow(x),
        view ? view->Strides(x.shape)
             : Strides(x.shape, layout_.order, layout_.input_channel_gap, layout_.input_row_gap),
        ChoosesActivations());
    const Dims shape = fused_ ? graph.ShapeBefore(c_.then, c_.then.size()) : operation.conv_shape;
    const Argument dst{"output",
                       {Slot::kDst},
                       c_.OutputType(),
                       shape,
                       Strides(shape, layout_.order, layout_.output_channel_gap),
                       nullptr,
                       ChoosesActivations() || fused_};
    const bool possible =
        std::count(operation.conv_shape.begin() + 2, operation.conv_shape.end(), 0) == 0;
    plan_.calls.push_back(
        {.operation = std::move(operation),
         .stages = {{Pass::kForward, {src, dst}}},
         .outputs = {dst},
         .possible = possible,
         .primitive = static_cast<size_t>(std::ranges::find(problem_.graphs, graph) -
                                          problem_.graphs.begin())});
  }

  // Without a layout or a view, they have the plain format that oneDNN pairs with the activations'.
  Argument Weights(const char* name, Slot slot, const Tensor& weight, const Geometry& conv,
                   const std::optional<View>& view = std::nullopt) const {
    const bool any = plan_.settings.format != Format::kPlain || slot.depthwise;
    Argument argument = Holding(name, slot, Borrow(weight), {}, any);
    ShapeAsWeights(argument, weight.shape, conv,
                   {view, c_.weight_layout, !any && layout_.order == Order::kChannelsLast});
    return argument;
  }

  // Those that oneDNN writes are dense, in the case's layout.
  GradientTensors Gradients(size_t input) const {
    const Dims& x = problem_.inputs[input].shape;
    const Dims& y = plan_.calls[input].operation.conv_shape;
    // An invalid argument can give the output another shape than its gradient has.
    const Tensor& given = problem_.output_gradients[input];
    const SharedTensor dy = given.shape == y ? Borrow(given)
                                             : std::make_shared<const Tensor>(Tensor::From(
                                                   c_.dtype, y, std::vector<double>(Elements(y))));
    Argument weight = Weights("weight_gradient", {Slot::kDiffWeights}, problem_.weight, conv_);
    weight.values = nullptr;
    return {Holding("output_gradient", {Slot::kDiffDst}, dy,
                    c_.output_gradient_view ? c_.output_gradient_view->Strides(y)
                                            : Strides(y, layout_.order),
                    ChoosesActivations()),
            {"input_gradient",
             {Slot::kDiffSrc},
             c_.dtype,
             x,
             Strides(x, layout_.order),
             nullptr,
             ChoosesActivations()},
            weight,
            {"bias_gradient", {Slot::kDiffBias}, c_.dtype, {c_.out_channels}, {1}}};
  }

  // Version 2 adds the bias to the accumulator; version 3 adds it after scaling.
  void AddBias() {
    const Tensor& bias = *problem_.bias;
    const auto unit = [this](int64_t channel) {
      return version2_ ? Input().Scale() * problem_.weight.quantization.Scale(channel) : 1;
    };
    // One of an invalid shape has no scale for each element.
    const SharedTensor values =
        Elements(bias.shape) == c_.out_channels ? InUnits(bias, unit) : Borrow(bias);
    plan_.constants.push_back(Holding("bias", {Slot::kBias}, values, View{}.Strides(bias.shape)));
  }

  void AddList(const char* name, Slot slot, DType type, const std::vector<double>& values,
               int mask = 0) {
    const auto list =
        std::make_shared<const Tensor>(Tensor::From(type, {std::ssize(values)}, values));
    plan_.constants.push_back(Holding(name, slot, list, {1}));
    plan_.constants.back().mask = mask;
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
    Argument addend = Holding(name, {.role = Slot::kSrc1, .post_op = static_cast<int>(step)},
                              InUnits(tensor, [this](int64_t) { return PostOpUnit(); }),
                              Strides(shape, layout_.order));
    addend.shape = shape;
    addend.step = step;
    return addend;
  }

  PostOp AddResidual(size_t step) {
    const std::vector<Tensor>& addends = problem_.operands[step];
    // A sum reads the output's own memory, so there is room for one, of the output's type.
    const bool sums = plan_.settings.residual == Residual::kSum && !fused_ &&
                      addends[0].type == c_.OutputType() &&
                      std::ranges::count(plan_.post_ops, PostOp::kSum, &PostOp::kind) == 0;
    for (size_t input = 0; input < addends.size(); ++input) {
      std::vector<Argument>& arguments = plan_.calls[input].stages[0].arguments;
      if (sums) {
        arguments.back().values = Borrow(addends[input]);
      } else {
        Argument residual = Addend("residual", step, addends[input], addends[input].shape);
        // A fused convolution leaves an addend's `any` unresolved.
        residual.any = ChoosesActivations() && !fused_;
        arguments.insert(arguments.end() - 1, std::move(residual));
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
    plan_.constants.push_back(Weights("depthwise_weights",
                                      {.role = Slot::kWeights, .depthwise = true}, weight,
                                      problem_.graphs[0].later_convs[0]));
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
    if (IsActivation(own)) {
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

const Argument* Stage::Find(const Slot& slot) const {
  const auto found = std::ranges::find(arguments, slot, &Argument::slot);
  return found == arguments.end() ? nullptr : &*found;
}

const Argument* Plan::Find(const Slot& slot, const Stage& stage) const {
  const auto found = std::ranges::find(constants, slot, &Argument::slot);
  return found == constants.end() ? stage.Find(slot) : &*found;
}

Operands Plan::OperandsOf(const Stage& stage) const {
  const auto find = [&](Slot::Role role) { return Find({role}, stage); };
  if (stage.pass == Pass::kBackwardData) {
    return {find(Slot::kDiffSrc), find(Slot::kWeights), nullptr, find(Slot::kDiffDst)};
  }
  if (stage.pass == Pass::kBackwardWeights) {
    return {find(Slot::kSrc), find(Slot::kDiffWeights), find(Slot::kDiffBias),
            find(Slot::kDiffDst)};
  }
  return {find(Slot::kSrc), find(Slot::kWeights), find(Slot::kBias), find(Slot::kDst)};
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

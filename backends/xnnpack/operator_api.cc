// The operator API: one operator, created once and set up again for each input.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/xnnpack/convolution.h"
#include "backends/xnnpack/translation.h"

namespace convfuzz::xnnpack {
namespace {

struct OperatorKind {
  std::string_view family;
  std::string_view type;
  Function create;
  Function reshape;
  Function setup;
};

#define CONVFUZZ_XNN_OPERATOR_NAMED(family, type, suffix)                  \
  OperatorKind {                                                           \
    #family, #type, CONVFUZZ_XNN_FUNCTION(xnn_create_##family##_##suffix), \
        CONVFUZZ_XNN_NEWER_FUNCTION(xnn_reshape_##family##_##suffix),      \
        CONVFUZZ_XNN_FUNCTION(xnn_setup_##family##_##suffix)               \
  }
#define CONVFUZZ_XNN_OPERATOR(family, type) CONVFUZZ_XNN_OPERATOR_NAMED(family, type, type)

constexpr std::array kOperators = {
    CONVFUZZ_XNN_OPERATOR(convolution2d_nhwc, f32),
    CONVFUZZ_XNN_OPERATOR(convolution2d_nhwc, f16),
    CONVFUZZ_XNN_OPERATOR(convolution2d_nhwc, qs8),
    CONVFUZZ_XNN_OPERATOR(convolution2d_nhwc, qu8),
    CONVFUZZ_XNN_OPERATOR(deconvolution2d_nhwc, f32),
    CONVFUZZ_XNN_OPERATOR(deconvolution2d_nhwc, f16),
    CONVFUZZ_XNN_OPERATOR(deconvolution2d_nhwc, qs8),
    CONVFUZZ_XNN_OPERATOR(deconvolution2d_nhwc, qu8),
    CONVFUZZ_XNN_OPERATOR(convolution2d_nchw, f32),
    CONVFUZZ_XNN_BY_RELEASE(CONVFUZZ_XNN_OPERATOR(convolution2d_nhwc, qc8),
                            CONVFUZZ_XNN_OPERATOR_NAMED(convolution2d_nhwc, qc8, qs8_qc8w)),
    CONVFUZZ_XNN_BY_RELEASE(OperatorKind{},
                            CONVFUZZ_XNN_OPERATOR_NAMED(deconvolution2d_nhwc, qc8, qs8_qc8w)),
};

// The NCHW operator has no SAME flag.
bool UsesSameFlag(const Case& c, Order order) {
  return order == Order::kChannelsLast && SpellsSame(c);
}

bool HasWideWeights(const Case& c) {
  return c.dtype == DType::kF16 && c.WeightType() == DType::kF32;
}

// The NCHW operator runs a dense spatial kernel only as a network's first layer, from NHWC input.
Order InputOrder(const Case& c, Order order) {
  const bool is_first_layer =
      c.groups == 1 && c.in_channels() * c.out_channels > 1 && Elements(c.kernel.values) > 1;
  return !c.layout && is_first_layer ? Order::kChannelsLast : order;
}

class OperatorTranslation : public Translation {
 public:
  OperatorTranslation(const Problem& problem, const OperatorKind& kind, Order order)
      : problem_(problem),
        case_(problem.spelled),
        kind_(kind),
        layout_(case_.layout.value_or(Layout{order})),
        input_order_(InputOrder(case_, order)) {}

  Path path() const override {
    Path path{fmt::format("{}:{}", kind_.family, kind_.type), std::string(kind_.family)};
    if (layout_.order == Order::kChannelsLast) return path;
    // The NCHW operator is three microkernels that share no source.
    path.family += input_order_ == Order::kChannelsLast ? "/conv_hwc2chw"
                   : Elements(case_.kernel.values) == 1 ? "/spmm"
                                                        : "/dwconv2d";
    return path;
  }

  void Prepare(Calls& calls) override {
    const Geometry& conv = problem_.graphs[0].conv;
    Arguments arguments;
    arguments.reserve(32);
    AppendPadding(arguments, conv, UsesSameFlag(case_, layout_.order));
    AppendWindow(arguments, Stated(case_, conv));
    AppendGroups(arguments, conv, case_.invalid.groups);
    arguments.push_back({conv.in_channels + layout_.input_channel_gap, "input_channel_stride"});
    arguments.push_back({conv.out_channels + layout_.output_channel_gap, "output_channel_stride"});
    if (IsCoded(case_.dtype)) AppendOperandQuantization(calls, arguments);
    arguments.push_back(
        KernelBuffer(calls, problem_.weight, conv, IsDepthwise(case_, conv)).Data());
    arguments.push_back(Bias(calls));
    AppendOutputRange(arguments);
    arguments.push_back(CreationFlags());
    // Some versions take a weights cache here, and some a code cache too.
    arguments.resize(kind_.create.arity - 1, Null());
    op_.name = calls.Declare("xnn_operator_t", "op");
    arguments.push_back(op_.Address());
    calls.Try(kind_.create, arguments);
  }

  std::vector<Buffer> Run(Calls& calls, size_t index) override {
    const Geometry& conv = problem_.graphs[index].conv;
    const Tensor& tensor = problem_.inputs[index];
    const Dims shape = OutputRoom(conv);
    const Buffer input = calls.Input(
        "input", tensor, Strides(tensor.shape, input_order_, layout_.input_channel_gap));
    const Buffer output = calls.Output("output", case_.dtype, shape,
                                       Strides(shape, layout_.order, layout_.output_channel_gap));
    Arguments arguments = {op_.Get(), {conv.batch, "batch"}};
    AppendPair(arguments, conv, &Axis::input, "height, width");
    if (conv.transposed) AppendPair(arguments, conv, &Axis::output_padding, "adjustment");
    if (kReshapes) arguments = Reshape(calls, std::move(arguments));
    arguments.insert(arguments.end(), {input.Data(), output.Data()});
    if (!kReshapes) arguments.push_back(calls.Pool());
    calls.Try(kind_.setup, arguments);
    calls.Must(CONVFUZZ_XNN_FUNCTION(xnn_run_operator),
               {op_.Get(), IsWorthThreads(problem_) ? calls.Pool() : Null()});
    return {output};
  }

 private:
  // Returns the arguments that set-up takes before its input and output.
  Arguments Reshape(Calls& calls, Arguments shape) const {
    // Next come the workspace's size and alignment, where it has them, and the output's size.
    const size_t workspace_fields = kind_.reshape.arity - shape.size() - 3;
    std::array<Variable<size_t>, 2> workspace;
    for (size_t i = 0; i < workspace_fields; ++i) {
      workspace.at(i).name = calls.Declare("size_t", i == 0 ? "workspace_size" : "alignment");
      shape.push_back(workspace.at(i).Address());
    }
    shape.insert(shape.end(), {Null(), Null(), calls.Pool()});
    calls.Try(kind_.reshape, shape);
    if (workspace_fields == 0) return {op_.Get()};
    return {op_.Get(), calls.Workspace(workspace[0].Get())};
  }

  void AppendOperandQuantization(Calls& calls, Arguments& arguments) const {
    const Quantization& input = problem_.inputs[0].quantization;
    const Quantization& weight = problem_.weight.quantization;
    arguments.push_back({int64_t{input.zero_point}, "input_zero_point"});
    arguments.push_back({input.Scale(), "input_scale"});
    if (kind_.type == "qu8") arguments.push_back({int64_t{weight.zero_point}, "kernel_zero_point"});
    arguments.push_back(kind_.type == "qc8" ? ScaleBuffer(calls, "kernel_scales", weight).Data()
                                            : Argument{weight.Scale(), "kernel_scale"});
  }

  Argument Bias(Calls& calls) const {
    if (!problem_.bias) return Null();
    // XNN_FLAG_FP32_STATIC_WEIGHTS covers the bias too.
    const Tensor& bias = *problem_.bias;
    return calls.Input("bias", HasWideWeights(case_) ? Converted(bias, DType::kF32) : bias, {1})
        .Data();
  }

  void AppendOutputRange(Arguments& arguments) const {
    const auto [min, max] =
        case_.then.empty() ? std::array{-INFINITY, INFINITY} : *case_.then[0].Bounds();
    if (!IsCoded(case_.dtype)) {
      arguments.insert(arguments.end(), {{min, "output_min"}, {max, "output_max"}});
      return;
    }
    const Quantization& output = problem_.output_quantization;
    const auto code = [&](double bound) {
      return static_cast<int64_t>(
          std::clamp(std::nearbyint(bound / output.Scale()) + output.zero_point,
                     Facts(case_.dtype).min, Facts(case_.dtype).max));
    };
    arguments.insert(arguments.end(), {{int64_t{output.zero_point}, "output_zero_point"},
                                       {output.Scale(), "output_scale"},
                                       {code(min), "output_min"},
                                       {code(max), "output_max"}});
  }

  Argument CreationFlags() const {
    Arguments flags;
    if (UsesSameFlag(case_, layout_.order)) {
      flags.push_back(CONVFUZZ_XNN_CONSTANT(XNN_FLAG_TENSORFLOW_SAME_PADDING));
    }
    if (IsDepthwise(case_, problem_.graphs[0].conv)) {
      flags.push_back(CONVFUZZ_XNN_CONSTANT(XNN_FLAG_DEPTHWISE_CONVOLUTION));
    }
    if (HasWideWeights(case_)) flags.push_back(CONVFUZZ_XNN_CONSTANT(XNN_FLAG_FP32_STATIC_WEIGHTS));
    if (input_order_ != layout_.order) flags.push_back(CONVFUZZ_XNN_CONSTANT(XNN_FLAG_INPUT_NHWC));
    return Flags(flags);
  }

  const Problem& problem_;
  const Case& case_;
  const OperatorKind& kind_;
  Layout layout_;
  Order input_order_;
  Handle<xnn_operator_t, xnn_delete_operator> op_;
};

Answer<void> CheckFitsOneOperator(const Problem& problem, Order order) {
  const Case& c = problem.spelled;
  if (!c.before.empty() || c.then.size() > 1 || (!c.then.empty() && !c.then[0].Clamps())) {
    return Refuse(Status::kInexpressible, "an operator fuses one activation and nothing else");
  }
  if (c.runtime_weights) {
    return Refuse(Status::kInexpressible, "an operator takes its weights when it is created");
  }
  if (c.OutputType() != c.dtype || (c.WeightType() != c.dtype && !HasWideWeights(c))) {
    return Refuse(Status::kInexpressible, "no operator mixes these types");
  }
  if (c.bias && c.quantization.bias_scale) {
    return Refuse(Status::kInexpressible, "an operator takes no bias scale");
  }
  if (c.dtype == DType::kQint8 && problem.weight.quantization.zero_point != 0) {
    return Refuse(Status::kInexpressible, "an operator takes no zero point for signed weights");
  }
  if (c.IsInvalid()) return CheckInvalidArgument(problem, /*knows_shapes=*/false);
  return UsesSameFlag(c, order) ? Answer<void>{} : CheckPaddingIsFixed(problem);
}

}  // namespace

bool HasNchwOperators() {
  const Function create = CONVFUZZ_XNN_FUNCTION(xnn_create_convolution2d_nchw_f32);
  const std::array<float, 1 + XNN_EXTRA_BYTES / sizeof(float)> kernel = {1};
  Handle<xnn_operator_t, xnn_delete_operator> op;
  // No padding, and 1 for the kernel, stride, dilation, groups, channels and channel strides.
  Arguments arguments(4, {int64_t{0}});
  arguments.resize(15, {int64_t{1}});
  arguments.insert(
      arguments.end(),
      {{static_cast<const void*>(kernel.data())}, Null(), {-INFINITY}, {INFINITY}, Flags({})});
  arguments.resize(create.arity - 1, Null());
  arguments.push_back(op.Address());
  return create.invoke(arguments) != xnn_status_unsupported_hardware;
}

Answer<std::unique_ptr<Translation>> TranslateToOperator(const Problem& problem, Order order) {
  const Case& c = problem.spelled;
  const Answer<void> expressible = CheckExpressible(problem, order);
  if (!expressible) return std::unexpected(expressible.error());
  const Answer<void> fits = CheckFitsOneOperator(problem, order);
  if (!fits) return std::unexpected(fits.error());
  const std::string family = fmt::format("{}convolution2d_{}", c.transposed() ? "de" : "",
                                         order == Order::kChannelsLast ? "nhwc" : "nchw");
  const std::string_view type = TypeSuffix(c);
  for (const OperatorKind& kind : kOperators) {
    if (kind.family == family && kind.type == type) {
      return std::make_unique<OperatorTranslation>(problem, kind, order);
    }
  }
  return Refuse(Status::kInexpressible, fmt::format("there is no {}_{} operator", family, type));
}

}  // namespace convfuzz::xnnpack

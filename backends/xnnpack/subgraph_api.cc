// The subgraph API: a node for each op of the case, so that the library does its own fusing.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "backends/xnnpack/convolution.h"
#include "backends/xnnpack/subgraph_values.h"
#include "backends/xnnpack/translation.h"

namespace convfuzz::xnnpack {
namespace {

bool HasOutput(const Graph& graph) { return graph.conv.IsPossible(); }

void AppendUnboundedRange(Arguments& arguments) {
  arguments.insert(arguments.end(), {{-INFINITY, "output_min"}, {INFINITY, "output_max"}});
}

// "Convolution (NHWC, F32) IGEMM" becomes "convolution_nhwc_f32_igemm".
std::string Identifier(std::string_view words) {
  std::string name;
  for (const unsigned char letter : words) {
    if (std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

// The first of a runtime's operators that can be a convolution. A pointwise node may become a fully
// connected one.
std::optional<Path> FirstConvolution(const std::vector<std::string>& operators) {
  constexpr std::array<std::pair<std::string_view, const char*>, 3> kFamilies = {
      {{"Convolution", "convolution2d_nhwc"},
       {"Deconvolution", "deconvolution2d_nhwc"},
       {"Fully Connected", "fully_connected_nc"}}};
  for (const std::string& name : operators) {
    for (const auto& [start, family] : kFamilies) {
      if (name.starts_with(start)) return Path{Identifier(name), family};
    }
  }
  return std::nullopt;
}

class SubgraphTranslation : public Translation {
 public:
  explicit SubgraphTranslation(const Problem& problem)
      : problem_(problem),
        case_(problem.spelled),
        graph_(problem.graphs[0]),
        // If no input has an output, there is no shape to give the later nodes.
        steps_(std::ranges::any_of(problem.graphs, HasOutput) ? std::span(case_.then)
                                                              : std::span<const Step>()),
        values_(case_.dtype == DType::kF16 && case_.OutputType() == DType::kF16) {}

  Path path() const override {
    if (profiled_) return *profiled_;
    const char* node = case_.transposed()                ? "deconvolution_2d"
                       : IsDepthwise(case_, graph_.conv) ? "depthwise_convolution_2d"
                                                         : "convolution_2d";
    // A node runs as the operator of this name.
    return {fmt::format("{}:{}", node, TypeSuffix(case_)),
            case_.transposed() ? "deconvolution2d_nhwc" : "convolution2d_nhwc"};
  }

  void Prepare(Calls& calls) override {
    values_.Create(calls, 2 + steps_.size() + (case_.runtime_weights ? 1 : 0));
    Argument value = DefineConvolution(calls, DefinePads(calls));
    size_t convs = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].Is<node::SecondConsumer>()) {
        consumed_.push_back(values_.LastOutput());
      } else if (steps_[i].Is<node::LaterConv>()) {
        value = DefineLaterConvolution(calls, value, i, graph_.later_convs[convs++]);
      } else {
        value = DefineElementwise(calls, value, i);
      }
    }
    runtime_.name = calls.Declare("xnn_runtime_t", "runtime");
    calls.Try(CONVFUZZ_XNN_FUNCTION(xnn_create_runtime_v2),
              {values_.Subgraph(), calls.Pool(), values_.RuntimeFlags(), runtime_.Address()});
    profiled_ = FirstConvolution(calls.OperatorNames(runtime_.Get()));
  }

  std::vector<Buffer> Run(Calls& calls, size_t input) override {
    if (kReshapes) {
      values_.Reshape(calls, runtime_.Get(), input);
      if (HasOutput(problem_.graphs[input]))
        values_.CheckOutputShapes(calls, runtime_.Get(), input);
    }
    const std::vector<Buffer> externals = values_.SetUp(calls, runtime_.Get(), input);
    calls.Must(CONVFUZZ_XNN_FUNCTION(xnn_invoke_runtime), {runtime_.Get()});
    std::vector<Buffer> outputs = {externals[values_.LastOutput()]};
    for (const size_t external : consumed_) outputs.push_back(externals[external]);
    return outputs;
  }

 private:
  // The value that enters `steps_[step]`.
  Argument DefineResult(Calls& calls, size_t step) {
    const auto shape = [this, step](size_t input) {
      return OutputRoom(problem_.graphs[input].ConvBefore(case_.then, step));
    };
    const DType type = case_.OutputType();
    if (step == steps_.size() || steps_[step].Is<node::SecondConsumer>()) {
      return values_.Output(calls, type, shape, problem_.output_quantization);
    }
    return values_.Internal(calls, type, shape(0), problem_.output_quantization);
  }

  Argument DefinePads(Calls& calls) {
    Argument value = values_.Input(calls, "input", problem_.inputs);
    Dims shape = graph_.input;
    for (const node::Pad& pad : case_.before) {
      std::array<size_t, 4> before{};
      std::array<size_t, 4> after{};
      for (size_t axis = 0; axis < case_.rank(); ++axis) {
        const auto [begin, end] = pad.padding[axis];
        before[3 - case_.rank() + axis] = begin;
        after[3 - case_.rank() + axis] = end;
        shape[2 + axis] += begin + end;
      }
      const Tensor& input = problem_.inputs[0];
      Argument padded = values_.Internal(calls, input.type, shape, input.quantization);
      calls.Try(
          CONVFUZZ_XNN_FUNCTION(xnn_define_static_constant_pad),
          {values_.Subgraph(), calls.SizeList(before, "before"), calls.SizeList(after, "after"),
           Argument{0.0F, "padding_value"}, value, padded, Flags({})});
      value = std::move(padded);
    }
    return value;
  }

  Argument DefineConvolution(Calls& calls, const Argument& input) {
    const bool per_channel = ResolveZeroPoints(case_).per_channel;
    const Argument kernel =
        values_.Kernel(calls, problem_.weight, graph_.conv,
                       {IsDepthwise(case_, graph_.conv), per_channel, case_.runtime_weights});
    const Argument bias =
        problem_.bias ? values_.Vector(calls, "bias", *problem_.bias, per_channel) : NoValue();
    Argument output = DefineResult(calls, 0);
    DefineNode(calls, Stated(case_, graph_.conv), SpellsSame(case_), {input, kernel, bias, output},
               case_.invalid.groups);
    return output;
  }

  Argument DefineLaterConvolution(Calls& calls, const Argument& input, size_t step,
                                  const Geometry& conv) {
    const Argument kernel =
        values_.Kernel(calls, problem_.operands[step][0], conv, {IsDepthwise(case_, conv)});
    Argument output = DefineResult(calls, step + 1);
    DefineNode(calls, conv, /*same=*/false, {input, kernel, NoValue(), output});
    return output;
  }

  // `operands` are the input, the kernel, the bias and the output.
  void DefineNode(Calls& calls, const Geometry& conv, bool same,
                  std::initializer_list<Argument> operands,
                  std::optional<int64_t> groups = {}) const {
    const bool depthwise = IsDepthwise(case_, conv);
    Arguments arguments = {values_.Subgraph()};
    arguments.reserve(24);
    AppendPadding(arguments, conv, same);
    if (conv.transposed) AppendPair(arguments, conv, &Axis::output_padding, "adjustment");
    AppendWindow(arguments, conv);
    if (depthwise) {
      arguments.push_back({conv.group_out(), "depth_multiplier"});
      arguments.push_back({conv.in_channels, "input_channels"});
    } else {
      AppendGroups(arguments, conv, groups);
    }
    AppendUnboundedRange(arguments);
    arguments.insert(arguments.end(), operands);
    arguments.push_back(same ? CONVFUZZ_XNN_CONSTANT(XNN_FLAG_TENSORFLOW_SAME_PADDING) : Flags({}));
    calls.Try(conv.transposed ? CONVFUZZ_XNN_FUNCTION(xnn_define_deconvolution_2d)
              : depthwise     ? CONVFUZZ_XNN_FUNCTION(xnn_define_depthwise_convolution_2d)
                              : CONVFUZZ_XNN_FUNCTION(xnn_define_convolution_2d),
              arguments);
  }

  Argument DefineElementwise(Calls& calls, const Argument& input, size_t step) {
    if (steps_[step].Clamps()) {
      const auto [min, max] = *steps_[step].Bounds();
      Argument output = DefineResult(calls, step + 1);
      calls.Try(CONVFUZZ_XNN_FUNCTION(xnn_define_clamp),
                {values_.Subgraph(), {min, "min"}, {max, "max"}, input, output, Flags({})});
      return output;
    }
    const std::vector<Tensor>& addends = problem_.operands[step];
    if (addends.empty()) {
      Argument output = DefineResult(calls, step + 1);
      if (const auto* leaky = steps_[step].As<node::LeakyRelu>()) {
        calls.Try(CONVFUZZ_XNN_FUNCTION(xnn_define_leaky_relu),
                  {values_.Subgraph(),
                   {static_cast<float>(leaky->slope), "negative_slope"},
                   input,
                   output,
                   Flags({})});
      } else {
        calls.Try(steps_[step].Is<node::Hardswish>() ? CONVFUZZ_XNN_FUNCTION(xnn_define_hardswish)
                                                     : CONVFUZZ_XNN_FUNCTION(xnn_define_sigmoid),
                  {values_.Subgraph(), input, output, Flags({})});
      }
      return output;
    }
    const Argument addend = steps_[step].Is<node::ResidualAdd>()
                                ? values_.Input(calls, "residual", addends)
                                : values_.Vector(calls, "addend", addends[0], false);
    Argument output = DefineResult(calls, step + 1);
    Arguments arguments = {values_.Subgraph()};
    AppendUnboundedRange(arguments);
    arguments.insert(arguments.end(), {input, addend, output, Flags({})});
    calls.Try(CONVFUZZ_XNN_FUNCTION(xnn_define_add2), arguments);
    return output;
  }

  const Problem& problem_;
  const Case& case_;
  const Graph& graph_;
  std::span<const Step> steps_;
  SubgraphValues values_;
  std::vector<size_t> consumed_;  // The external value at each second consumer.
  Handle<xnn_runtime_t, xnn_delete_runtime> runtime_;
  std::optional<Path> profiled_;
};

Answer<void> CheckFitsOneRuntime(const Problem& problem) {
  const Case& c = problem.spelled;
  for (const DType type : {c.dtype, c.WeightType(), c.OutputType()}) {
    if (!HasDatatype(type)) {
      return Refuse(Status::kInexpressible, fmt::format("no xnn_datatype is {}", Name(type)));
    }
  }
  if (c.layout && c.layout->HasGaps()) {
    return Refuse(Status::kInexpressible, "a subgraph's values are dense");
  }
  for (const Graph& graph : problem.graphs) {
    if (!kReshapes && graph != problem.graphs[0]) {
      return Refuse(Status::kInexpressible, "a runtime's shapes are fixed");
    }
    if (graph.conv.Each(&Axis::output_padding) !=
        problem.graphs[0].conv.Each(&Axis::output_padding)) {
      return Refuse(Status::kInexpressible, "a node's adjustment is fixed");
    }
  }
  if (std::ranges::count(c.before, PadMode::kZeros, &node::Pad::mode) != std::ssize(c.before)) {
    return Refuse(Status::kInexpressible, "the only pad node is constant");
  }
  if (CountSteps<node::BatchNorm>(c.then) > 0) {
    return Refuse(Status::kInexpressible, "there is no batch norm node");
  }
  if (c.IsInvalid()) return CheckInvalidArgument(problem, /*knows_shapes=*/true);
  return SpellsSame(c) ? Answer<void>{} : CheckPaddingIsFixed(problem);
}

}  // namespace

Answer<std::unique_ptr<Translation>> TranslateToSubgraph(const Problem& problem) {
  const Answer<void> expressible = CheckExpressible(problem, Order::kChannelsLast);
  if (!expressible) return std::unexpected(expressible.error());
  const Answer<void> fits = CheckFitsOneRuntime(problem);
  if (!fits) return std::unexpected(fits.error());
  return std::make_unique<SubgraphTranslation>(problem);
}

}  // namespace convfuzz::xnnpack

#include "backends/onednn/export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/onednn/benchdnn.h"
#include "backends/reproducer/program.h"

namespace convfuzz {

extern const std::string_view kOneDnnDefinitions;

namespace onednn {
namespace {

std::string Braced(const Dims& dims) { return fmt::format("{{{}}}", fmt::join(dims, ", ")); }

std::string IndexText(const Slot& slot) {
  constexpr auto kRoles = NameList("SRC", "WEIGHTS", "BIAS", "DST", "SRC_1");
  constexpr auto kParts = NameList("", "DNNL_ARG_ATTR_SCALES | ", "DNNL_ARG_ATTR_ZERO_POINTS | ");
  const std::string post_op = fmt::format("DNNL_ARG_ATTR_MULTIPLE_POST_OP({}) | ", slot.post_op);
  return fmt::format("{}{}{}DNNL_ARG_{}", slot.depthwise ? "DNNL_ARG_ATTR_POST_OP_DW | " : "",
                     slot.role == Slot::kSrc1 ? post_op : "", kParts[slot.part], kRoles[slot.role]);
}

std::string Variable(const Argument& argument) {
  if (argument.slot.role != Slot::kSrc1) return argument.name;
  return fmt::format("{}{}", argument.name, argument.slot.post_op);
}

std::string StoredDesc(const Argument& argument) {
  return fmt::format("memory::desc({}, dt::{}, memory::dims{})", Braced(argument.tensor.shape),
                     TypeName(argument.tensor.type), Braced(argument.strides));
}

std::string RequestedDesc(const Argument& argument, const Dims& shape) {
  if (!argument.any) return StoredDesc(argument);
  return fmt::format("memory::desc({}, dt::{}, any)", Braced(shape),
                     TypeName(argument.tensor.type));
}

std::string RequestedDesc(const Argument* argument) {
  return argument == nullptr ? "memory::desc()" : RequestedDesc(*argument, argument->tensor.shape);
}

// In octal unless plainly harmless, so that a user's text stays text.
std::string StringLiteral(std::string_view text) {
  std::string literal;
  for (const unsigned char letter : text) {
    const bool plain = std::isalnum(letter) != 0 || std::string_view(":+_").contains(letter);
    literal += plain ? std::string(1, letter) : fmt::format("\\{:03o}", letter);
  }
  return fmt::format("\"{}\"", literal);
}

std::string ShellWord(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

class Writer {
 public:
  Writer(const Problem& problem, const Plan& plan)
      : plan_(plan), version2_(plan.settings.major_version == 2), program_(problem) {}

  Program Write(const Expectation& expected) && {
    if (plan_.settings.isa != kNativeIsa) Line("set_max_cpu_isa(cpu_isa::{});", plan_.settings.isa);
    Line("omp_set_num_threads({});", plan_.settings.threads);
    Line("set_primitive_cache_capacity(0);\nbool accepted = false;\ntry {{");
    for (size_t i = 0; i < plan_.calls.size(); ++i) {
      if (plan_.calls[i].primitive == i) Describe(plan_.calls[i]);
    }
    // Any error at all is a right answer to a convolution that has no output.
    if (std::ranges::all_of(plan_.calls, &Call::possible)) Line("accepted = true;");
    Line("\nArguments args;");
    for (const Argument& constant : plan_.constants) {
      Store(constant);
      Line("args[{}] = {}_memory;", IndexText(constant.slot), Variable(constant));
    }
    for (size_t i = 0; i < plan_.calls.size(); ++i) {
      Run(i, expected.empty() ? nullptr : expected[i].data());
    }
    Line("allocations.clear();\n}} catch (const error& e) {{\nStop(e, accepted);\n}}");
    return std::move(program_);
  }

 private:
  template <typename... Args>
  void Line(fmt::format_string<const Args&...> text, const Args&... args) {
    program_.Add(fmt::vformat(text, fmt::make_format_args(args...)));
  }

  std::string PostOpCall(const Call& call, int index) const {
    const PostOp& op = plan_.post_ops[index];
    const std::string_view scale = version2_ ? "1.0f, " : "";
    const DType weights = plan_.Find({Slot::kWeights}, call)->tensor.type;
    switch (op.kind) {
      case PostOp::kEltwise:
        return fmt::format("append_eltwise({}algorithm::eltwise_{}, {}, {})", scale,
                           Name(op.eltwise.algorithm), FloatLiteral(op.eltwise.alpha),
                           FloatLiteral(op.eltwise.beta));
      case PostOp::kSum:
        return fmt::format("append_sum({}, {})", FloatLiteral(op.scale), op.zero_point);
      case PostOp::kAdd:
        return fmt::format(
            "append_binary(algorithm::binary_add, {})",
            RequestedDesc(plan_.Find({.role = Slot::kSrc1, .post_op = index}, call)));
      case PostOp::kDepthwise:
        break;
    }
    const std::string scales =
        fmt::format(", 0, {{{}}}", IsCoded(weights) ? FloatLiteral(op.scale) : "");
    return fmt::format("append_dw(dt::{}, dt::undef, dt::{}, {}, {}, {}{})", TypeName(weights),
                       TypeName(call.dst.tensor.type), op.kernel, op.stride, op.padding,
                       version2_ ? scales : "");
  }

  void Attributes(const Call& call) {
    const size_t n = call.primitive;
    Line("primitive_attr attr{} = UserScratchpad();", n);
    if (!plan_.post_ops.empty()) {
      Line("post_ops ops{};", n);
      for (size_t i = 0; i < plan_.post_ops.size(); ++i) Line("ops{}.{};", n, PostOpCall(call, i));
      Line("attr{0}.set_post_ops(ops{0});", n);
    }
    if (!plan_.output_scales.empty()) {
      std::vector<std::string> scales(plan_.output_scales.size());
      std::ranges::transform(plan_.output_scales, scales.begin(), FloatLiteral);
      Line("attr{}.set_output_scales({}, {{{}}});", n, plan_.OutputScalesMask(),
           fmt::format("{}", fmt::join(scales, ", ")));
    }
    for (const Argument& constant : plan_.constants) {
      const Slot& slot = constant.slot;
      const std::string index = IndexText({.role = slot.role, .depthwise = slot.depthwise});
      if (slot.part == Slot::kScales) {
        Line("attr{}.set_scales_mask({}, {});", n, index, constant.mask);
      } else if (slot.part == Slot::kZeroPoints && version2_) {
        Line("attr{}.set_zero_points({}, 0, {{DNNL_RUNTIME_S32_VAL}});", n, index);
      } else if (slot.part == Slot::kZeroPoints) {
        Line("attr{}.set_zero_points_mask({}, 0);", n, index);
      }
    }
  }

  void Describe(const Call& call) {
    Attributes(call);
    const size_t n = call.primitive;
    const std::string_view kind = plan_.transposed ? "deconvolution" : "convolution";
    const std::string operation = fmt::format(
        "prop_kind::forward_inference, algorithm::{}_direct,\n    /*src=*/{},\n    /*weights=*/{},"
        "\n    /*bias=*/{},\n    /*dst=*/{},\n    /*strides=*/{}, /*dilates=*/{}, "
        "/*padding_l=*/{}, /*padding_r=*/{}",
        kind, RequestedDesc(&call.src), RequestedDesc(plan_.Find({Slot::kWeights}, call)),
        RequestedDesc(plan_.Find({Slot::kBias}, call)), RequestedDesc(call.dst, call.conv_shape),
        Braced(plan_.strides), Braced(plan_.dilates), Braced(call.padding_left),
        Braced(call.padding_right));
    const Settings& settings = plan_.settings;
    const std::string choice =
        settings.implementation.empty()
            ? ""
            : fmt::format(", {}, {}", StringLiteral(settings.implementation), settings.occurrence);
    if (version2_) Line("const {}_forward::desc desc{}(\n    {});", kind, n, operation);
    Line("const auto pd{0} = Choose({1}_forward::primitive_desc({2}){3});", n, kind,
         version2_ ? fmt::format("desc{0}, attr{0}, Cpu()", n)
                   : fmt::format("\n    Cpu(), {}, attr{}", operation, n),
         choice);
  }

  void Store(const Argument& argument) {
    const std::string name = Variable(argument);
    const Tensor& tensor = argument.tensor;
    const GuardedBuffer::Placement placement = argument.Placement(plan_.guard);
    if (argument.slot == Slot{Slot::kDst}) {
      program_.Output(name, tensor.type, tensor.shape, argument.strides, placement);
      if (!tensor.bytes.empty()) program_.Write(name, tensor);
    } else {
      program_.Input(name, tensor, argument.strides, placement);
    }
    Line("const memory {0}_memory({1}, Cpu(), {0}.data);", name, StoredDesc(argument));
  }

  void Convert(const Call& call, const Argument& argument, std::string_view held,
               std::string_view source) {
    Line("args[{0}] = As(pd{1}, {0}, {2}, {3}, {4});", IndexText(argument.slot), call.primitive,
         Variable(argument), held, source);
  }

  void Pass(const Call& call, const Argument& argument) {
    Store(argument);
    const std::string stored = Variable(argument) + "_memory";
    if (argument.any) {
      const bool starts_blank = &argument == &call.dst && argument.tensor.bytes.empty();
      Convert(call, argument, stored, starts_blank ? "memory()" : stored);
    } else {
      Line("args[{}] = {};", IndexText(argument.slot), stored);
    }
  }

  void Run(size_t input, const ExpectedTensor* expected) {
    const Call& call = plan_.calls[input];
    Line("");
    if (call.primitive == input) Line("const primitive conv{0}(pd{0});", input);
    Line("{{");
    for (const Argument& constant : plan_.constants) {
      if (!constant.any) continue;
      const std::string stored = Variable(constant) + "_memory";
      const std::string held = input == 0 || plan_.runtime_weights
                                   ? stored
                                   : fmt::format("args[{}]", IndexText(constant.slot));
      Convert(call, constant, held, plan_.repacks ? held : stored);
    }
    Pass(call, call.src);
    for (const Argument& residual : call.residuals) Pass(call, residual);
    Pass(call, call.dst);
    Line("Execute(conv{0}, pd{0}, args);", call.primitive);
    if (call.dst.any) {
      Line("if (args[DNNL_ARG_DST] != output_memory) Reorder(args[DNNL_ARG_DST], output_memory);");
    }
    if (expected != nullptr) program_.Expect(Variable(call.dst), *expected);
    Line("}}");
    if (!call.possible) Line("allocations.clear();\nDeclined(\"the output is empty\");");
  }

  const Plan& plan_;
  const bool version2_;
  Program program_;
};

}  // namespace

Reproducer ExportPlan(const Problem& problem, const Plan& plan, const Expectation& expected,
                      const Installation& installation) {
  const std::string& prefix = installation.prefix;
  const std::string paths =
      prefix.empty() ? ""
                     : fmt::format("-I{0} -L{1} -Wl,-rpath,{1} ", ShellWord(prefix + "/include"),
                                   ShellWord(prefix + "/lib"));
  Reproducer reproducer = Writer(problem, plan)
                              .Write(expected)
                              .Finish({.library = installation.description,
                                       .includes = "#include <dnnl.hpp>",
                                       .definitions = std::string(kOneDnnDefinitions),
                                       .flags = paths + "-ldnnl -l:libgomp.so.1"});
  reproducer.notes =
      "Set `ONEDNN_VERBOSE=1` for the program's verbose log.\n\n" + BenchdnnNotes(plan);
  return reproducer;
}

}  // namespace onednn
}  // namespace convfuzz

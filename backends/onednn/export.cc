#include "backends/onednn/export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "backends/onednn/benchdnn.h"
#include "backends/reproducer/program.h"

namespace convfuzz {

extern const std::string_view kOneDnnDefinitions;

namespace onednn {
namespace {

std::string Braced(const Dims& dims) {
  std::vector<std::string> numbers;
  for (const int64_t number : dims)
    numbers.push_back(number == INT64_MIN ? "INT64_MIN" : std::to_string(number));
  return fmt::format("{{{}}}", fmt::join(numbers, ", "));
}

// What follows "pd" or "primitive" in the variables of a call's stage.
std::string Suffix(const Call& call, size_t stage) {
  return stage == 0 ? std::to_string(call.primitive) : fmt::format("{}_{}", call.primitive, stage);
}

std::string IndexText(const Slot& slot) {
  constexpr auto kRoles = NameList("SRC", "WEIGHTS", "BIAS", "DST", "SRC_1", "DIFF_SRC",
                                   "DIFF_WEIGHTS", "DIFF_BIAS", "DIFF_DST");
  constexpr auto kParts = NameList("", "DNNL_ARG_ATTR_SCALES | ", "DNNL_ARG_ATTR_ZERO_POINTS | ");
  const std::string post_op = fmt::format("DNNL_ARG_ATTR_MULTIPLE_POST_OP({}) | ", slot.post_op);
  return fmt::format("{}{}{}DNNL_ARG_{}", slot.depthwise ? "DNNL_ARG_ATTR_POST_OP_DW | " : "",
                     slot.role == Slot::kSrc1 ? post_op : "", kParts[slot.part], kRoles[slot.role]);
}

std::string StoredDesc(const Argument& argument) {
  return fmt::format("memory::desc({}, dt::{}, memory::dims{})", Braced(argument.shape),
                     TypeName(argument.type), Braced(argument.strides));
}

std::string RequestedDesc(const Argument& argument, const Dims& shape) {
  if (!argument.any) return StoredDesc(argument);
  return fmt::format("memory::desc({}, dt::{}, any)", Braced(shape), TypeName(argument.type));
}

std::string RequestedDesc(const Argument* argument) {
  return argument == nullptr ? "memory::desc()" : RequestedDesc(*argument, argument->shape);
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
  Writer(const Plan& plan, Program& program)
      : plan_(plan), version2_(plan.settings.major_version == 2), program_(program) {}

  void Write() && {
    if (plan_.settings.isa != kNativeIsa) Line("set_max_cpu_isa(cpu_isa::{});", plan_.settings.isa);
    Line("omp_set_num_threads({});", plan_.settings.threads);
    Line("set_primitive_cache_capacity(0);\nbool accepted = false;\ntry {{");
    for (size_t i = 0; i < plan_.calls.size(); ++i) {
      const Call& call = plan_.calls[i];
      for (size_t stage = 0; call.primitive == i && stage < call.stages.size(); ++stage)
        Describe(call, stage);
    }
    // Any error at all is a right answer to a convolution that has no output.
    const bool has_answer = !plan_.invalid && std::ranges::all_of(plan_.calls, &Call::possible);
    if (has_answer) Line("accepted = true;");
    Line("\nArguments args;");
    for (const Argument& constant : plan_.constants) {
      Store(constant);
      Line("args[{}] = {}_memory;", IndexText(constant.slot), constant.Variable());
    }
    for (size_t i = 0; i < plan_.calls.size(); ++i) Run(i);
    Line("allocations.clear();\n}} catch (const error& e) {{");
    if (has_answer) {
      Line(
          "if (accepted || (e.status != dnnl_unimplemented && e.status != "
          "dnnl_invalid_arguments))\n"
          "  Fail(e.what());");
    }
    Line("Declined(e.what());\n}}");
  }

 private:
  template <typename... Args>
  void Line(fmt::format_string<const Args&...> text, const Args&... args) {
    program_.Add(fmt::vformat(text, fmt::make_format_args(args...)));
  }

  std::string PostOpCall(const Stage& stage, int index) const {
    const PostOp& op = plan_.post_ops[index];
    const std::string_view scale = version2_ ? "1.0f, " : "";
    const DType weights = plan_.Find({Slot::kWeights}, stage)->type;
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
            RequestedDesc(plan_.Find({.role = Slot::kSrc1, .post_op = index}, stage)));
      case PostOp::kDepthwise:
        break;
    }
    const std::string scales =
        fmt::format(", 0, {{{}}}", IsCoded(weights) ? FloatLiteral(op.scale) : "");
    return fmt::format("append_dw(dt::{}, dt::undef, dt::{}, {}, {}, {}{})", TypeName(weights),
                       TypeName(stage.Find({Slot::kDst})->type), op.kernel, op.stride, op.padding,
                       version2_ ? scales : "");
  }

  void Attributes(const Call& call) {
    const size_t n = call.primitive;
    Line("primitive_attr attr{} = UserScratchpad();", n);
    if (!plan_.post_ops.empty()) {
      Line("post_ops ops{};", n);
      for (size_t i = 0; i < plan_.post_ops.size(); ++i)
        Line("ops{}.{};", n, PostOpCall(call.stages[0], static_cast<int>(i)));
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

  // The arguments of a convolution's descriptor, in any pass.
  std::string ConvolutionText(const Call& call, const Stage& stage) const {
    const auto [src, weights, bias, dst] = plan_.OperandsOf(stage);
    const Operation& op = call.operation;
    std::string text;
    if (stage.pass == Pass::kForward)
      text = fmt::format("prop_kind::forward_{}, ", plan_.training ? "training" : "inference");
    text += fmt::format("algorithm::{}_{},\n    /*src=*/{},\n    /*weights=*/{},\n", Kind(),
                        Name(plan_.algorithm()), RequestedDesc(src), RequestedDesc(weights));
    if (stage.pass != Pass::kBackwardData)
      text += fmt::format("    /*bias=*/{},\n", RequestedDesc(bias));
    return text + fmt::format(
                      "    /*dst=*/{},\n    /*strides=*/{}, /*dilates=*/{}, /*padding_l=*/{}, "
                      "/*padding_r=*/{}",
                      RequestedDesc(*dst, op.conv_shape), Braced(op.strides), Braced(op.dilates),
                      Braced(op.padding_left), Braced(op.padding_right));
  }

  // Version 2 has one descriptor for both the source and the destination.
  std::string EltwiseText(const Stage& stage) const {
    const bool forward = stage.pass == Pass::kEltwise;
    const std::vector<std::string> descs((forward ? 1 : 2) + (version2_ ? 0 : 1),
                                         StoredDesc(stage.arguments.back()));
    return fmt::format("{}algorithm::eltwise_{},\n    {}, {}, {}",
                       forward ? "prop_kind::forward_training, " : "",
                       Name(stage.eltwise.algorithm), fmt::join(descs, ",\n    "),
                       FloatLiteral(stage.eltwise.alpha), FloatLiteral(stage.eltwise.beta));
  }

  std::string_view Kind() const { return plan_.transposed ? "deconvolution" : "convolution"; }

  void Describe(const Call& call, size_t index) {
    const Stage& stage = call.stages[index];
    if (index == 0) Attributes(call);
    const std::string n = Suffix(call, index);
    const std::string type = stage.Convolves() ? fmt::format("{}_{}", Kind(), Name(stage.pass))
                             : stage.pass == Pass::kEltwise ? "eltwise_forward"
                                                            : "eltwise_backward";
    const std::string operation =
        stage.Convolves() ? ConvolutionText(call, stage) : EltwiseText(stage);
    const std::string attr = index == 0 ? "attr" + n : "UserScratchpad()";
    const bool forward = stage.pass == Pass::kForward || stage.pass == Pass::kEltwise;
    const std::string hint = forward ? "" : ", pd" + Suffix(call, stage.hint);
    const Settings& settings = plan_.settings;
    const std::string choice =
        settings.Chooses(stage.pass)
            ? fmt::format(", {}, {})", StringLiteral(settings.implementation), settings.occurrence)
            : "";
    if (version2_) Line("const {}::desc desc{}(\n    {});", type, n, operation);
    Line("const auto pd{} = {}{}::primitive_desc({}){};", n, choice.empty() ? "" : "Choose(", type,
         version2_ ? fmt::format("desc{}, {}, Cpu(){}", n, attr, hint)
                   : fmt::format("\n    Cpu(), {}{}, {}", operation, hint, attr),
         choice);
    Line(R"(printf("implementation: %s\n", pd{}.impl_info_str());)", n);
  }

  void Store(const Argument& argument) {
    const std::string name = argument.Variable();
    const GuardedBuffer::Placement placement = argument.Placement(plan_.guard);
    const Dims strides = argument.Listed(argument.strides);
    if (argument.slot.IsWritten()) {
      program_.Output(name, argument.type, argument.Listed(argument.shape), strides, placement);
      if (argument.values) program_.Set(name, *argument.values);
    } else {
      program_.Input(name, argument.ListedValues(), strides, placement);
    }
    Line("const memory {0}_memory({1}, Cpu(), {0}.data);", name, StoredDesc(argument));
  }

  void RepackConstants(size_t input) {
    for (const Argument& constant : plan_.constants) {
      if (!constant.any) continue;
      const std::string stored = constant.Variable() + "_memory";
      const std::string index = IndexText(constant.slot);
      const std::string held =
          input == 0 || plan_.runtime_weights ? stored : fmt::format("args[{}]", index);
      Line("args[{0}] = As(pd{1}, {0}, {2}, {3}, {4});", index, plan_.calls[input].primitive,
           constant.Variable(), held, plan_.repacks ? held : stored);
    }
  }

  // `declared` has the variables that earlier stages have stored.
  void RunStage(const Call& call, size_t index, std::set<std::string>& declared) {
    const Stage& stage = call.stages[index];
    const std::string n = Suffix(call, index);
    const std::string args = index == 0 ? "args" : fmt::format("args{}", index);
    if (index > 0) Line("\nArguments {};", args);
    for (const Argument& argument : stage.arguments) {
      if (declared.insert(argument.Variable()).second) Store(argument);
      const std::string slot = IndexText(argument.slot);
      const std::string stored = argument.Variable() + "_memory";
      const bool starts_blank =
          argument.slot.IsWritten() && (!argument.values || Elements(argument.shape) == 0);
      Line("{}[{}] = {};", args, slot,
           !argument.any ? stored
                         : fmt::format("As(pd{}, {}, {}, {}, {})", n, slot, argument.Variable(),
                                       stored, starts_blank ? "memory()" : stored));
    }
    Line("Execute(primitive{0}, pd{0}, {1});", n, args);
    for (const Argument& argument : stage.arguments) {
      if (!argument.any || !argument.slot.IsWritten()) continue;
      Line("if ({0}[{1}] != {2}_memory) Reorder({0}[{1}], {2}_memory);", args,
           IndexText(argument.slot), argument.Variable());
    }
  }

  void Run(size_t input) {
    const Call& call = plan_.calls[input];
    Line("");
    for (size_t stage = 0; call.primitive == input && stage < call.stages.size(); ++stage) {
      Line("const primitive primitive{0}(pd{0});", Suffix(call, stage));
    }
    Line("{{");
    RepackConstants(input);
    std::set<std::string> declared = {plan_.constants[0].Variable()};
    for (size_t stage = 0; stage < call.stages.size(); ++stage) RunStage(call, stage, declared);
    std::vector<std::string> names(call.outputs.size());
    std::ranges::transform(call.outputs, names.begin(), [](auto& each) { return each.Variable(); });
    program_.ExpectAll(input, names);
    Line("}}");
    if (!call.possible) Line("allocations.clear();\nDeclined(\"the output is empty\");");
  }

  const Plan& plan_;
  const bool version2_;
  Program& program_;
};

}  // namespace

std::optional<Reproducer> ExportPlan(const Problem& problem, const Planner& plan_of,
                                     const Expectation& expected,
                                     const Installation& installation) {
  Program program(problem);
  std::string notes;
  const bool is_written = program.Write(expected, [&](const Problem& part) {
    const Answer<Plan> plan = plan_of(part);
    if (!plan) return false;
    Writer(*plan, program).Write();
    if (notes.empty()) notes = BenchdnnNotes(*plan);
    return true;
  });
  if (!is_written) return std::nullopt;
  const std::string& prefix = installation.prefix;
  const std::string paths =
      prefix.empty() ? ""
                     : fmt::format("-I{0} -L{1} -Wl,-rpath,{1} ", ShellWord(prefix + "/include"),
                                   ShellWord(prefix + "/lib"));
  Reproducer reproducer = std::move(program).Finish({.library = installation.description,
                                                     .includes = "#include <dnnl.hpp>",
                                                     .definitions = kOneDnnDefinitions,
                                                     .flags = paths + "-ldnnl -l:libgomp.so.1"});
  reproducer.notes = "Set `ONEDNN_VERBOSE=1` for the program's verbose log.\n\n" + notes;
  return reproducer;
}

}  // namespace onednn
}  // namespace convfuzz

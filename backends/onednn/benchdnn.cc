#include "backends/onednn/benchdnn.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace convfuzz::onednn {
namespace {

using Words = std::vector<std::string>;

// As in "acdb". Unset if the tensor has gaps.
std::optional<std::string> Tag(const Argument& argument) {
  if (argument.any) return "any";
  const Dims& shape = argument.shape;
  std::string tag(shape.size(), 'a');
  std::iota(tag.begin(), tag.end(), 'a');
  // A dimension of size 1 shares its stride with the next one in.
  std::ranges::sort(tag, std::greater{}, [&](char letter) {
    return std::tuple{argument.strides[letter - 'a'], shape[letter - 'a'] > 1, -letter};
  });
  int64_t dense = 1;
  for (size_t i = tag.size(); i-- > 0; dense *= shape[tag[i] - 'a']) {
    if (argument.strides[tag[i] - 'a'] != dense) return std::nullopt;
  }
  return tag;
}

void AddList(Words& words, std::string_view option, const Words& items) {
  if (!items.empty()) words.push_back(fmt::format("--{}={}", option, fmt::join(items, "+")));
}

std::string PostOpWord(const Plan& plan, const Stage& stage, int index) {
  const PostOp& op = plan.post_ops[index];
  switch (op.kind) {
    case PostOp::kEltwise:
      if (op.eltwise.alpha == 0 && op.eltwise.beta == 0)
        return std::string(Name(op.eltwise.algorithm));
      return fmt::format("{}:{:f}:{:f}", Name(op.eltwise.algorithm), op.eltwise.alpha,
                         op.eltwise.beta);
    case PostOp::kSum:
      return fmt::format("sum:{:f}:{}", op.scale, op.zero_point);
    case PostOp::kDepthwise:
      return fmt::format("dw:k{}s{}p{}:{}", op.kernel, op.stride, op.padding,
                         TypeName(stage.Find({Slot::kDst})->type));
    case PostOp::kAdd:
      break;
  }
  const Argument& addend = *plan.Find({.role = Slot::kSrc1, .post_op = index}, stage);
  const bool whole = stage.Find(addend.slot) != nullptr;
  return fmt::format("add:{}:{}:{}", TypeName(addend.type), whole ? "per_tensor" : "per_oc",
                     Tag(addend).value());
}

// benchdnn's comparison needs scales that are powers of two, so it gets those of its own tests.
void AddAttributes(Words& words, const Plan& plan, const Stage& stage) {
  const bool version2 = plan.settings.major_version == 2;
  Words scales;
  Words zero_points;
  for (const Argument& constant : plan.constants) {
    const Slot& slot = constant.slot;
    const std::string_view tensor = NameList("src", "wei", "bia", "dst", "src1")[slot.role];
    if (slot.part == Slot::kScales) {
      scales.push_back(fmt::format("{}{}:{}", slot.depthwise ? "attr_post_op_dw_" : "", tensor,
                                   constant.mask == 0 ? "common:0.5" : "per_oc"));
    } else if (slot.part == Slot::kZeroPoints) {
      zero_points.push_back(
          fmt::format("{}:common:{}{}", tensor, constant.values->Values()[0], version2 ? "*" : ""));
    }
  }
  Words post_ops;
  for (size_t i = 0; i < plan.post_ops.size(); ++i)
    post_ops.push_back(PostOpWord(plan, stage, static_cast<int>(i)));
  if (!plan.output_scales.empty()) {
    AddList(words, "attr-oscale", {plan.OutputScalesMask() == 0 ? "common:0.5" : "per_oc:0.5"});
  }
  AddList(words, "attr-scales", scales);
  AddList(words, "attr-zero-points", zero_points);
  AddList(words, "attr-post-ops", post_ops);
}

std::string Descriptor(const Operation& op, const Dims& input, const Dims& weights) {
  const size_t rank = input.size() - 2;
  std::string text = weights.size() > input.size() ? fmt::format("g{}", weights[0]) : "";
  text += fmt::format("mb{}ic{}oc{}", input[0], input[1], op.conv_shape[1]);
  for (size_t axis = 0; axis < rank; ++axis) {
    text +=
        fmt::format("_i{0}{1}o{0}{2}k{0}{3}s{0}{4}d{0}{5}p{0}{6}", "dhw"[3 - rank + axis],
                    input[2 + axis], op.conv_shape[2 + axis], weights[weights.size() - rank + axis],
                    op.strides[axis], op.dilates[axis], op.padding_left[axis]);
  }
  return text;
}

// Version 3 takes any bias by `--bia-dt`, and an f32 one by the direction too.
std::string_view Direction(const Plan& plan, Pass pass, bool implies_bias) {
  if (pass == Pass::kBackwardData) return "BWD_D";
  if (pass == Pass::kBackwardWeights) return implies_bias ? "BWD_WB" : "BWD_W";
  return implies_bias ? "FWD_B" : plan.training ? "FWD_D" : "FWD_I";
}

std::optional<std::string> Command(const Plan& plan, const Call& call, const Stage& stage) {
  const auto [src, weights, bias, dst] = plan.OperandsOf(stage);
  if (Elements(call.operation.conv_shape) == 0 || !Tag(*src) || !Tag(*weights) || !Tag(*dst)) {
    return std::nullopt;
  }
  const Settings& settings = plan.settings;
  Words words = {fmt::format("OMP_NUM_THREADS={}", settings.threads)};
  if (settings.isa != kNativeIsa) {
    words.push_back("ONEDNN_MAX_CPU_ISA=" + settings.isa);
    std::ranges::transform(words.back(), words.back().begin(), ::toupper);
  }
  words.emplace_back(plan.transposed ? "benchdnn --deconv" : "benchdnn --conv");
  const std::array types = {TypeName(src->type), TypeName(weights->type), TypeName(dst->type)};
  const bool implies_bias =
      bias != nullptr && (settings.major_version == 2 ||
                          (stage.pass == Pass::kBackwardWeights && bias->type == DType::kF32));
  words.push_back(fmt::format("--dir={}", Direction(plan, stage.pass, implies_bias)));
  if (settings.major_version == 2) {
    const bool short_name = types[0].starts_with('f') && std::ranges::count(types, types[0]) == 3;
    words.push_back(
        fmt::format("--cfg={}", fmt::join(types.begin(), types.end() - (short_name ? 2 : 0), "")));
  } else {
    words.push_back(fmt::format("--dt={}", fmt::join(types, ":")));
  }
  if (bias != nullptr && !implies_bias)
    words.push_back(fmt::format("--bia-dt={}", TypeName(bias->type)));
  if (plan.algorithm() != Algorithm::kDirect) {
    words.emplace_back(plan.algorithm() == Algorithm::kAuto ? "--alg=AUTO" : "--alg=WINO");
  }
  words.push_back(fmt::format("--stag={} --wtag={} --dtag={} --attr-scratchpad=user", *Tag(*src),
                              *Tag(*weights), *Tag(*dst)));
  if (stage.pass == Pass::kForward) AddAttributes(words, plan, stage);
  words.push_back(Descriptor(call.operation, src->shape, weights->shape));
  for (std::string& word : words) {
    if (word.contains('*')) word = fmt::format("'{}'", word);
  }
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

std::string BenchdnnNotes(const Plan& plan) {
  if (plan.invalid) return "There is no benchdnn line for an invalid argument.\n";
  std::string commands;
  for (size_t i = 0; i < plan.calls.size(); ++i) {
    if (plan.calls[i].primitive != i) continue;
    for (const Stage& stage : plan.calls[i].stages) {
      if (!stage.Convolves()) continue;
      if (const auto command = Command(plan, plan.calls[i], stage)) commands += *command + "\n";
    }
  }
  if (commands.empty())
    return "There is no benchdnn line for a tensor that is empty or has gaps.\n";
  std::string notes = fmt::format(
      "For benchdnn, which has its own data and scales, and derives the least right padding:\n\n"
      "```sh\n{}```\n",
      commands);
  if (!plan.settings.implementation.empty()) {
    notes +=
        "\nThis implementation is not oneDNN's first choice; select it with `--impl` or "
        "`--skip-impl`.\n";
  }
  return notes;
}

}  // namespace convfuzz::onednn

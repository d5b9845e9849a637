#include "backends/onednn/descriptors.h"

#include <fmt/format.h>

#include <map>

namespace convfuzz::onednn {
namespace {

using dnnl::algorithm;
using dnnl::memory;

memory::data_type TypeOf(DType type) {
  using enum memory::data_type;
  constexpr std::array kTypes = {f32, f16, bf16, s8, u8, undef, undef, s32};
  static_assert(kTypes.size() == NamesOf(DType{}).size());
  return kTypes[static_cast<size_t>(type)];
}

// The tensor as the convolution is asked to take it.
memory::desc RequestedDesc(const Argument& argument, const Dims& shape) {
  if (!argument.any) return StoredDesc(argument);
  return {shape, TypeOf(argument.type), memory::format_tag::any};
}

memory::desc RequestedDesc(const Argument* argument) {
  return argument == nullptr ? memory::desc() : RequestedDesc(*argument, argument->shape);
}

#if DNNL_VERSION_MAJOR == 2

constexpr auto kNoCap = dnnl::cpu_isa::all;

void AppendEltwise(dnnl::post_ops& ops, algorithm kind, float alpha, float beta) {
  ops.append_eltwise(1, kind, alpha, beta);
}

void AppendDepthwise(dnnl::post_ops& ops, const PostOp& op, DType weights, DType output) {
  ops.append_dw(TypeOf(weights), memory::data_type::undef, TypeOf(output), op.kernel, op.stride,
                op.padding, 0, IsCoded(weights) ? std::vector{op.scale} : std::vector<float>{});
}

void SetQuantization(dnnl::primitive_attr& attr, const Plan& plan) {
  if (!plan.output_scales.empty()) {
    attr.set_output_scales(plan.OutputScalesMask(), plan.output_scales);
  }
  for (const Argument& constant : plan.constants) {
    if (constant.slot.part != Slot::kZeroPoints) continue;
    attr.set_zero_points(IndexOf({constant.slot.role}), 0, {DNNL_RUNTIME_S32_VAL});
  }
}

// The primitive descriptor reads the operation's descriptor again for each next implementation.
template <typename Primitive, typename Use, typename... Args>
void WithDesc(const dnnl::primitive_attr& attr, Use use, const Args&... args) {
  const typename Primitive::desc operation(args...);
  use(typename Primitive::primitive_desc(operation, attr, Engine()));
}

template <typename Primitive, typename Hint, typename Use, typename... Args>
void WithBackwardDesc(const Hint& hint, Use use, const Args&... args) {
  const typename Primitive::desc operation(args...);
  use(typename Primitive::primitive_desc(operation, UserScratchpad(), Engine(), hint));
}

// One descriptor stands for both the source and the destination.
template <typename Use>
void WithEltwiseDesc(Use use, const dnnl::eltwise_forward::primitive_desc* hint, algorithm kind,
                     const memory::desc& data, float alpha, float beta) {
  if (hint != nullptr)
    return WithBackwardDesc<dnnl::eltwise_backward>(*hint, use, kind, data, data, alpha, beta);
  WithDesc<dnnl::eltwise_forward>(UserScratchpad(), use, dnnl::prop_kind::forward_training, kind,
                                  data, alpha, beta);
}

#else

constexpr auto kNoCap = dnnl::cpu_isa::isa_default;

void AppendEltwise(dnnl::post_ops& ops, algorithm kind, float alpha, float beta) {
  ops.append_eltwise(kind, alpha, beta);
}

void AppendDepthwise(dnnl::post_ops& ops, const PostOp& op, DType weights, DType output) {
  ops.append_dw(TypeOf(weights), memory::data_type::undef, TypeOf(output), op.kernel, op.stride,
                op.padding);
}

void SetQuantization(dnnl::primitive_attr& attr, const Plan& plan) {
  for (const Argument& constant : plan.constants) {
    const int index = IndexOf({.role = constant.slot.role, .depthwise = constant.slot.depthwise});
    if (constant.slot.part == Slot::kScales) attr.set_scales_mask(index, constant.mask);
    if (constant.slot.part == Slot::kZeroPoints) attr.set_zero_points_mask(index, 0);
  }
}

template <typename Primitive, typename Use, typename... Args>
void WithDesc(const dnnl::primitive_attr& attr, Use use, const Args&... args) {
  use(typename Primitive::primitive_desc(Engine(), args..., attr));
}

template <typename Primitive, typename Hint, typename Use, typename... Args>
void WithBackwardDesc(const Hint& hint, Use use, const Args&... args) {
  use(typename Primitive::primitive_desc(Engine(), args..., hint, UserScratchpad()));
}

template <typename Use>
void WithEltwiseDesc(Use use, const dnnl::eltwise_forward::primitive_desc* hint, algorithm kind,
                     const memory::desc& data, float alpha, float beta) {
  if (hint != nullptr)
    return WithBackwardDesc<dnnl::eltwise_backward>(*hint, use, kind, data, data, data, alpha,
                                                    beta);
  WithDesc<dnnl::eltwise_forward>(UserScratchpad(), use, dnnl::prop_kind::forward_training, kind,
                                  data, data, alpha, beta);
}

#endif

algorithm AlgorithmOf(const Eltwise& eltwise) {
  constexpr std::array kAlgorithms = {algorithm::eltwise_relu, algorithm::eltwise_clip,
                                      algorithm::eltwise_hardswish, algorithm::eltwise_logistic};
  return kAlgorithms[eltwise.algorithm];
}

algorithm AlgorithmOf(const Plan& plan) {
  using enum algorithm;
  if (plan.algorithm() == Algorithm::kAuto) return convolution_auto;
  if (plan.algorithm() == Algorithm::kWinograd)
    return plan.transposed ? deconvolution_winograd : convolution_winograd;
  return plan.transposed ? deconvolution_direct : convolution_direct;
}

dnnl::primitive_attr Attributes(const Plan& plan, const Stage& stage) {
  dnnl::post_ops ops;
  for (const PostOp& op : plan.post_ops) {
    switch (op.kind) {
      case PostOp::kEltwise:
        AppendEltwise(ops, AlgorithmOf(op.eltwise), op.eltwise.alpha, op.eltwise.beta);
        break;
      case PostOp::kSum:
        ops.append_sum(op.scale, op.zero_point);
        break;
      case PostOp::kAdd:
        ops.append_binary(
            algorithm::binary_add,
            RequestedDesc(plan.Find({.role = Slot::kSrc1, .post_op = ops.len()}, stage)));
        break;
      case PostOp::kDepthwise:
        AppendDepthwise(ops, op, plan.Find({Slot::kWeights}, stage)->type,
                        stage.Find({Slot::kDst})->type);
        break;
    }
  }
  dnnl::primitive_attr attr = UserScratchpad();
  attr.set_post_ops(ops);
  SetQuantization(attr, plan);
  return attr;
}

// The same descriptor, in the type that a backward pass takes as its hint.
template <typename Forward>
Forward::primitive_desc HintOf(const dnnl::primitive_desc& desc) {
  typename Forward::primitive_desc hint;
  hint.reset(desc.get(), /*weak=*/true);
  return hint;
}

template <typename Forward, typename BackwardData, typename BackwardWeights, typename Use>
void DescribeConvolution(const Plan& plan, const Call& call, const Descs& earlier, Use use) {
  const Stage& stage = call.stages[earlier.size()];
  const Operation& op = call.operation;
  const auto [src, weights, bias, dst] = plan.OperandsOf(stage);
  if (stage.pass == Pass::kForward) {
    WithDesc<Forward>(
        Attributes(plan, stage), use,
        plan.training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference,
        AlgorithmOf(plan), RequestedDesc(src), RequestedDesc(weights), RequestedDesc(bias),
        RequestedDesc(*dst, op.conv_shape), op.strides, op.dilates, op.padding_left,
        op.padding_right);
  } else if (stage.pass == Pass::kBackwardData) {
    WithBackwardDesc<BackwardData>(HintOf<Forward>(earlier[stage.hint]), use, AlgorithmOf(plan),
                                   RequestedDesc(src), RequestedDesc(weights), RequestedDesc(dst),
                                   op.strides, op.dilates, op.padding_left, op.padding_right);
  } else {
    WithBackwardDesc<BackwardWeights>(HintOf<Forward>(earlier[stage.hint]), use, AlgorithmOf(plan),
                                      RequestedDesc(src), RequestedDesc(weights),
                                      RequestedDesc(bias), RequestedDesc(dst), op.strides,
                                      op.dilates, op.padding_left, op.padding_right);
  }
}

}  // namespace

const dnnl::engine& Engine() {
  static const dnnl::engine engine = [] {
    // Cases seldom repeat, so the cache only costs time, and lets one case affect the next.
    dnnl::set_primitive_cache_capacity(0);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

int IndexOf(const Slot& slot) {
  constexpr std::array kRoles = {DNNL_ARG_SRC,          DNNL_ARG_WEIGHTS,   DNNL_ARG_BIAS,
                                 DNNL_ARG_DST,          DNNL_ARG_SRC_1,     DNNL_ARG_DIFF_SRC,
                                 DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST};
  int index = kRoles[slot.role];
  if (slot.role == Slot::kSrc1) index |= DNNL_ARG_ATTR_MULTIPLE_POST_OP(slot.post_op);
  if (slot.depthwise) index |= DNNL_ARG_ATTR_POST_OP_DW;
  if (slot.part == Slot::kZeroPoints) index |= DNNL_ARG_ATTR_ZERO_POINTS;
#if DNNL_VERSION_MAJOR > 2
  if (slot.part == Slot::kScales) index |= DNNL_ARG_ATTR_SCALES;
#endif
  return index;
}

memory::desc StoredDesc(const Argument& argument) {
  return {argument.shape, TypeOf(argument.type), argument.strides};
}

dnnl::primitive_attr UserScratchpad() {
  dnnl::primitive_attr attr;
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attr;
}

Answer<void> CapIsa(const std::string& isa) {
  using enum dnnl::cpu_isa;
  static const std::map<std::string_view, dnnl::cpu_isa> caps = {
      {kNativeIsa, kNoCap},
      {"sse41", sse41},
      {"avx", avx},
      {"avx2", avx2},
      {"avx2_vnni", avx2_vnni},
      {"avx512_core", avx512_core},
      {"avx512_core_vnni", avx512_core_vnni},
      {"avx512_core_bf16", avx512_core_bf16},
#if DNNL_VERSION_MAJOR > 2
      {"avx512_core_fp16", avx512_core_fp16},
#endif
  };
  static const std::string first = (dnnl::set_max_cpu_isa(caps.at(isa)), isa);
  if (isa == first && (isa == kNativeIsa || dnnl::get_effective_cpu_isa() == caps.at(isa))) {
    return {};
  }
  return Refuse(Status::kHarnessError,
                fmt::format("oneDNN is not at isa={}; this process set isa={}", isa, first));
}

void VisitImplementations(const Plan& plan, const Call& call, const Descs& earlier,
                          const std::function<bool(const dnnl::primitive_desc&, int)>& visit) {
  const auto walk = [&](dnnl::primitive_desc desc) {
    std::map<std::string, int> seen;
    while (visit(desc, ++seen[desc.impl_info_str()]) && desc.next_impl()) {
    }
  };
  const Stage& stage = call.stages[earlier.size()];
  if (!stage.Convolves()) {
    const bool backward = stage.pass == Pass::kEltwiseBackward;
    const auto hint = backward ? HintOf<dnnl::eltwise_forward>(earlier[stage.hint])
                               : dnnl::eltwise_forward::primitive_desc();
    WithEltwiseDesc(walk, backward ? &hint : nullptr, AlgorithmOf(stage.eltwise),
                    StoredDesc(stage.arguments.back()), stage.eltwise.alpha, stage.eltwise.beta);
  } else if (plan.transposed) {
    DescribeConvolution<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                        dnnl::deconvolution_backward_weights>(plan, call, earlier, walk);
  } else {
    DescribeConvolution<dnnl::convolution_forward, dnnl::convolution_backward_data,
                        dnnl::convolution_backward_weights>(plan, call, earlier, walk);
  }
}

}  // namespace convfuzz::onednn

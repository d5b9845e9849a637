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
  return {shape, TypeOf(argument.tensor.type), memory::format_tag::any};
}

memory::desc RequestedDesc(const Argument* argument) {
  return argument == nullptr ? memory::desc() : RequestedDesc(*argument, argument->tensor.shape);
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
void WithDesc(const dnnl::engine& engine, const dnnl::primitive_attr& attr, Use use,
              const Args&... args) {
  const typename Primitive::desc operation(args...);
  use(typename Primitive::primitive_desc(operation, attr, engine));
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
void WithDesc(const dnnl::engine& engine, const dnnl::primitive_attr& attr, Use use,
              const Args&... args) {
  use(typename Primitive::primitive_desc(engine, args..., attr));
}

#endif

dnnl::primitive_attr Attributes(const Plan& plan, const Call& call) {
  dnnl::post_ops ops;
  for (const PostOp& op : plan.post_ops) {
    switch (op.kind) {
      case PostOp::kEltwise: {
        constexpr std::array kAlgorithms = {algorithm::eltwise_relu, algorithm::eltwise_clip,
                                            algorithm::eltwise_hardswish,
                                            algorithm::eltwise_logistic};
        AppendEltwise(ops, kAlgorithms[op.eltwise.algorithm], op.eltwise.alpha, op.eltwise.beta);
        break;
      }
      case PostOp::kSum:
        ops.append_sum(op.scale, op.zero_point);
        break;
      case PostOp::kAdd:
        ops.append_binary(
            algorithm::binary_add,
            RequestedDesc(plan.Find({.role = Slot::kSrc1, .post_op = ops.len()}, call)));
        break;
      case PostOp::kDepthwise:
        AppendDepthwise(ops, op, plan.Find({Slot::kWeights}, call)->tensor.type,
                        call.dst.tensor.type);
        break;
    }
  }
  dnnl::primitive_attr attr = UserScratchpad();
  attr.set_post_ops(ops);
  SetQuantization(attr, plan);
  return attr;
}

}  // namespace

int IndexOf(const Slot& slot) {
  constexpr std::array kRoles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST,
                                 DNNL_ARG_SRC_1};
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
  return {argument.tensor.shape, TypeOf(argument.tensor.type), argument.strides};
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

void VisitImplementations(const Plan& plan, const Call& call, const dnnl::engine& engine,
                          const std::function<bool(const dnnl::primitive_desc&, int)>& visit) {
  const auto walk = [&](dnnl::primitive_desc desc) {
    std::map<std::string, int> seen;
    while (visit(desc, ++seen[desc.impl_info_str()]) && desc.next_impl()) {
    }
  };
  const auto describe = [&]<typename Primitive>(algorithm direct) {
    WithDesc<Primitive>(
        engine, Attributes(plan, call), walk, dnnl::prop_kind::forward_inference, direct,
        RequestedDesc(&call.src), RequestedDesc(plan.Find({Slot::kWeights}, call)),
        RequestedDesc(plan.Find({Slot::kBias}, call)), RequestedDesc(call.dst, call.conv_shape),
        plan.strides, plan.dilates, call.padding_left, call.padding_right);
  };
  if (plan.transposed) {
    describe.operator()<dnnl::deconvolution_forward>(algorithm::deconvolution_direct);
  } else {
    describe.operator()<dnnl::convolution_forward>(algorithm::convolution_direct);
  }
}

}  // namespace convfuzz::onednn

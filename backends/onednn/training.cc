#include "backends/onednn/training.h"

#include "harness/worker/guarded_tensor.h"

namespace convfuzz::onednn {
namespace {

Argument WithFormat(Argument argument, bool any) {
  argument.any = any;
  return argument;
}

}  // namespace

void AddTraining(Call& call, const Case& c, Order order, std::span<const Eltwise> activations,
                 const Argument& weights, const GradientTensors& gradients) {
  const Argument src = *call.stages[0].Find({Slot::kSrc});
  const Argument dst = *call.stages[0].Find({Slot::kDst});
  // An activation wants all its tensors in one format, so what it reads is reordered to this one.
  const auto dense = [&](const char* name, size_t step, Slot::Role role) {
    return Argument{.name = name,
                    .slot = {role},
                    .type = dst.type,
                    .shape = dst.shape,
                    .strides = Strides(dst.shape, order),
                    .step = step};
  };
  std::vector<Argument> entering;
  for (size_t i = 0; i < activations.size(); ++i) {
    entering.push_back(WithFormat(call.outputs[0].As(Slot::kSrc), true));
    call.outputs[0] = dense("activated", i, Slot::kDst);
    call.stages.push_back({Pass::kEltwise, {entering[i], call.outputs[0]}, activations[i]});
  }
  Argument diff = gradients.output;
  for (size_t i = activations.size(); i-- > 0;) {
    const Argument next = dense("activation_gradient", i, Slot::kDiffSrc);
    call.stages.push_back({Pass::kEltwiseBackward,
                           {entering[i], WithFormat(diff, true), next},
                           activations[i],
                           1 + i});
    diff = WithFormat(next.As(Slot::kDiffDst), gradients.output.any);
  }
  if (c.Wants(Gradient::kInput)) {
    call.stages.push_back({Pass::kBackwardData, {weights, diff, gradients.input}});
    call.outputs.push_back(gradients.input);
  }
  if (!c.Wants(Gradient::kWeight) && !c.Wants(Gradient::kBias)) return;
  // The bias's gradient comes only together with the weights'.
  call.stages.push_back({Pass::kBackwardWeights, {src, diff, gradients.weight}});
  if (c.Wants(Gradient::kWeight)) call.outputs.push_back(gradients.weight);
  if (c.Wants(Gradient::kBias)) {
    call.stages.back().arguments.push_back(gradients.bias);
    call.outputs.push_back(gradients.bias);
  }
}

}  // namespace convfuzz::onednn

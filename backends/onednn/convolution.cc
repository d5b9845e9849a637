#include "backends/onednn/convolution.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "backends/onednn/buffer.h"

namespace convfuzz::onednn {
namespace {

using dnnl::memory;
using SharedBuffer = std::shared_ptr<Buffer>;
using Arguments = std::map<int, SharedBuffer>;
using Variables = std::map<std::string, SharedBuffer>;

const char* ReorderedName(const Slot& slot) {
  constexpr std::array kNames = {"reordered input",
                                 "packed weights",
                                 "reordered bias",
                                 "output before its reorder",
                                 "reordered residual",
                                 "input gradient before its reorder",
                                 "weight gradient before its reorder",
                                 "bias gradient before its reorder",
                                 "reordered output gradient"};
  return kNames[slot.role];
}

// Inside this class a refusal is thrown, as oneDNN's own errors are; Run turns both into values.
class Convolution : public Operator {
 public:
  Convolution(Plan plan, Dispatched descs, Progress& progress)
      : plan_(std::move(plan)), descs_(std::move(descs)), progress_(progress) {
    for (const Argument& constant : plan_.constants) stored_.push_back(Store(constant));
    packed_ = stored_;
  }

  Answer<std::vector<Tensor>> Run(size_t input) override {
    try {
      return RunCall(plan_.calls[input]);
    } catch (const dnnl::error& error) {
      return RefuseFor(error, Status::kFailed);
    } catch (const Refusal& refusal) {
      return std::unexpected(refusal);
    }
  }

 private:
  struct KeptReorder {
    std::pair<memory::desc, memory::desc> formats;
    dnnl::reorder::primitive_desc desc;
    dnnl::reorder primitive;
  };

  SharedBuffer Store(const Argument& argument) const {
    return std::make_shared<Buffer>(argument, plan_.guard);
  }

  void Execute(const dnnl::primitive& primitive, const dnnl::primitive_desc_base& desc,
               Arguments arguments) {
    if (const memory::desc scratchpad = desc.scratchpad_desc(); scratchpad.get_size() > 0) {
      arguments[DNNL_ARG_SCRATCHPAD] =
          std::make_shared<Buffer>("scratchpad", scratchpad, DType::kF32, plan_.guard);
    }
    std::unordered_map<int, memory> memories;
    for (const auto& [index, buffer] : arguments) memories[index] = buffer->get();
    primitive.execute(stream_, memories);
    stream_.wait();
    for (const auto& [index, buffer] : arguments) {
      if (const Answer<void> intact = buffer->CheckIntact(); !intact) throw Refusal(intact.error());
    }
  }

  void Reorder(const SharedBuffer& from, const SharedBuffer& to) {
    const std::pair formats(from->get().get_desc(), to->get().get_desc());
    auto known = std::ranges::find(reorders_, formats, &KeptReorder::formats);
    if (known == reorders_.end()) {
      progress_.Enter(PathOf("reorder"));
      const dnnl::reorder::primitive_desc desc(from->get(), to->get(), UserScratchpad(), true);
      if (!desc) throw Refusal{Status::kDeclined, "no reorder converts between the two formats"};
      known = reorders_.insert(known, {formats, desc});
    }
    progress_.Enter(PathOf(fmt::format("reorder:{}", known->desc.impl_info_str())));
    if (!known->primitive) known->primitive = dnnl::reorder(known->desc);
    Execute(known->primitive, known->desc, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  // New memory in the format that oneDNN chose for `argument`, or null if `held` already has it.
  SharedBuffer AllocateIfOther(const Argument& argument, const Buffer& held,
                               const dnnl::primitive_desc& desc) const {
    if (!argument.any) return nullptr;
    const memory::desc wanted = desc.query_md(dnnl::query::exec_arg_md, IndexOf(argument.slot));
    if (wanted == held.get().get_desc()) return nullptr;
    return std::make_shared<Buffer>(ReorderedName(argument.slot), wanted, argument.type,
                                    plan_.guard);
  }

  // `held` if it is in the chosen format, or else `source` reordered.
  SharedBuffer Convert(const Argument& argument, const SharedBuffer& held,
                       const SharedBuffer& source, const dnnl::primitive_desc& desc) {
    SharedBuffer converted = AllocateIfOther(argument, *held, desc);
    if (!converted) return held;
    Reorder(source, converted);
    converted->Freeze();
    return converted;
  }

  Arguments PackConstants(const dnnl::primitive_desc& desc) {
    Arguments arguments;
    if (plan_.runtime_weights) packed_ = stored_;
    for (size_t i = 0; i < stored_.size(); ++i) {
      const Argument& constant = plan_.constants[i];
      packed_[i] = Convert(constant, packed_[i], plan_.repacks ? packed_[i] : stored_[i], desc);
      arguments[IndexOf(constant.slot)] = packed_[i];
    }
    return arguments;
  }

  void RunStage(const Call& call, size_t index, Variables& variables) {
    const Stage& stage = call.stages[index];
    const dnnl::primitive_desc& desc = descs_.at(call.primitive)[index];
    const Path path =
        PathOf(desc.impl_info_str(), plan_.transposed && stage.Convolves(), stage.pass);
    progress_.Enter(path);
    const dnnl::primitive& primitive =
        primitives_.try_emplace({call.primitive, index}, desc).first->second;

    Arguments arguments = index == 0 ? PackConstants(desc) : Arguments();
    std::vector<std::pair<SharedBuffer, SharedBuffer>> unpacks;
    for (const Argument& argument : stage.arguments) {
      const auto known = variables.find(argument.Variable());
      const SharedBuffer stored = known == variables.end() ? Store(argument) : known->second;
      // A huge input is let go once it is reordered.
      if (plan_.training || argument.slot.IsWritten()) variables[argument.Variable()] = stored;
      SharedBuffer& passed = arguments[IndexOf(argument.slot)] = stored;
      if (!argument.slot.IsWritten()) {
        passed = Convert(argument, stored, stored, desc);
      } else if (const SharedBuffer blocked = AllocateIfOther(argument, *stored, desc)) {
        if (argument.values && Elements(argument.shape) > 0) Reorder(stored, blocked);
        unpacks.emplace_back(passed = blocked, stored);
      }
    }
    progress_.Enter(path);
    Execute(primitive, desc, std::move(arguments));
    for (const auto& [blocked, stored] : unpacks) Reorder(blocked, stored);
  }

  std::vector<Tensor> RunCall(const Call& call) {
    Variables variables = {{plan_.constants[0].Variable(), stored_[0]}};
    for (size_t stage = 0; stage < call.stages.size(); ++stage) RunStage(call, stage, variables);
    progress_.Enter(PathOfCall(plan_, call, descs_.at(call.primitive)));
    // The caller gives oneDNN the output's size, and a size of 0 is its way to do nothing.
    if (!call.possible) throw Refusal{Status::kDeclined, "the output is empty"};
    std::vector<Tensor> outputs;
    for (const Argument& output : call.outputs) {
      outputs.push_back(variables.at(output.Variable())->Read());
      if (output.slot.role == Slot::kDiffWeights) outputs.back().shape = plan_.weight_shape;
    }
    return outputs;
  }

  const Plan plan_;
  const Dispatched descs_;
  Progress& progress_;
  dnnl::stream stream_{Engine()};
  std::map<std::pair<size_t, size_t>, dnnl::primitive> primitives_;  // By call and stage.
  std::vector<KeptReorder> reorders_;  // Making one costs more than a small convolution does.
  // Each constant as the caller holds it, and as the last run took it.
  std::vector<SharedBuffer> stored_;
  std::vector<SharedBuffer> packed_;
};

}  // namespace

std::unique_ptr<Operator> MakeConvolution(Plan plan, Dispatched descs, Progress& progress) {
  return std::make_unique<Convolution>(std::move(plan), std::move(descs), progress);
}

}  // namespace convfuzz::onednn

#include "backends/onednn/convolution.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "backends/onednn/descriptors.h"
#include "harness/worker/guarded_tensor.h"

// From oneDNN's own OpenMP runtime. The compiler's header would belong to another.
extern "C" void omp_set_num_threads(int count);

namespace convfuzz::onednn {
namespace {

using dnnl::memory;

Answer<void> Configure(const Settings& settings) {
  omp_set_num_threads(settings.threads);
  return CapIsa(settings.isa);
}

const dnnl::engine& Engine() {
  static const dnnl::engine engine = [] {
    // Cases seldom repeat, so the cache only costs time, and lets one case affect the next.
    dnnl::set_primitive_cache_capacity(0);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

std::unexpected<Refusal> RefuseFor(const dnnl::error& error, Status status) {
  const bool unimplemented = error.status == dnnl_unimplemented;
  const bool invalid = error.status == dnnl_invalid_arguments;
  // The second sentence of version 3's messages only advises a verbose run.
  const std::string_view message = error.what();
  return Refuse(status, fmt::format("{} ({})", message.substr(0, message.find('.')),
                                    unimplemented ? "unimplemented"
                                    : invalid     ? "invalid arguments"
                                                  : fmt::format("status {}", int{error.status})));
}

bool IsChosen(const Settings& settings, const dnnl::primitive_desc& desc, int occurrence) {
  return settings.implementation.empty() ||
         (settings.implementation == desc.impl_info_str() && settings.occurrence == occurrence);
}

// Memory and its guards: a tensor as the caller stores it, or bytes in a format of oneDNN's.
class Buffer {
 public:
  Buffer(const Argument& argument, GuardSide side) {
    const Tensor& tensor = argument.tensor;
    const GuardedBuffer::Placement placement = argument.Placement(side);
    if (argument.slot == Slot{Slot::kDst}) {
      stored_ = GuardedTensor::Output(argument.name, tensor.type, tensor.shape, argument.strides,
                                      placement);
      if (!tensor.bytes.empty()) stored_->Write(tensor);
    } else {
      stored_ = GuardedTensor::Input(argument.name, tensor, argument.strides, placement);
    }
    memory_ = {StoredDesc(argument), Engine(), stored_->data()};
  }

  Buffer(const char* name, const memory::desc& desc, DType type, GuardSide side) {
    const size_t element = Facts(type).bytes;
    opaque_.emplace(name, (desc.get_size() + element - 1) / element * element, type,
                    GuardedBuffer::Placement{side});
    memory_ = {desc, Engine(), opaque_->data()};
  }

  const memory& get() const { return memory_; }
  Tensor Read() const { return stored_->Read(); }
  // From now on, any write to these opaque bytes is a fault.
  void Freeze() { frozen_.assign(opaque_->data(), opaque_->data() + opaque_->size()); }

  Answer<void> CheckIntact() const {
    if (stored_) return stored_->CheckIntact();
    if (auto damage = opaque_->FindDamage()) return Refuse(Status::kMemory, *std::move(damage));
    if (std::equal(frozen_.begin(), frozen_.end(), opaque_->data())) return {};
    return Refuse(Status::kMemory, fmt::format("wrote into the {}", opaque_->name()));
  }

 private:
  std::optional<GuardedTensor> stored_;
  std::optional<GuardedBuffer> opaque_;
  std::vector<std::byte> frozen_;
  memory memory_;
};

using SharedBuffer = std::shared_ptr<Buffer>;
using Arguments = std::map<int, SharedBuffer>;

const char* ReorderedName(const Slot& slot) {
  constexpr std::array kNames = {"reordered input", "packed weights", "reordered bias",
                                 "output before its reorder", "reordered residual"};
  return kNames[slot.role];
}

// Inside this class a refusal is thrown, as oneDNN's own errors are; Run turns both into values.
class Convolution : public Operator {
 public:
  Convolution(Plan plan, std::map<size_t, dnnl::primitive_desc> descs, Progress& progress)
      : plan_(std::move(plan)), descs_(std::move(descs)), progress_(progress) {
    for (const Argument& constant : plan_.constants) stored_.push_back(Store(constant));
    packed_ = stored_;
  }

  Answer<std::vector<Tensor>> Run(size_t input) override {
    try {
      return std::vector{Convolve(plan_.calls[input])};
    } catch (const dnnl::error& error) {
      return RefuseFor(error, Status::kFailed);
    } catch (const Refusal& refusal) {
      return std::unexpected(refusal);
    }
  }

 private:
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
    progress_.Enter(PathOf("reorder"));
    const dnnl::reorder::primitive_desc desc(from->get(), to->get(), UserScratchpad(), true);
    if (!desc) throw Refusal{Status::kDeclined, "no reorder converts between the two formats"};
    progress_.Enter(PathOf(fmt::format("reorder:{}", desc.impl_info_str())));
    Execute(dnnl::reorder(desc), desc, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  // New memory in the format that oneDNN chose for `argument`, or null if `held` already has it.
  SharedBuffer AllocateIfOther(const Argument& argument, const Buffer& held,
                               const dnnl::primitive_desc& desc) const {
    if (!argument.any) return nullptr;
    const memory::desc wanted = desc.query_md(dnnl::query::exec_arg_md, IndexOf(argument.slot));
    if (wanted == held.get().get_desc()) return nullptr;
    return std::make_shared<Buffer>(ReorderedName(argument.slot), wanted, argument.tensor.type,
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

  Arguments Inputs(const Call& call, const dnnl::primitive_desc& desc) {
    Arguments arguments;
    if (plan_.runtime_weights) packed_ = stored_;
    for (size_t i = 0; i < stored_.size(); ++i) {
      const Argument& constant = plan_.constants[i];
      packed_[i] = Convert(constant, packed_[i], plan_.repacks ? packed_[i] : stored_[i], desc);
      arguments[IndexOf(constant.slot)] = packed_[i];
    }
    const auto add = [&](const Argument& argument) {
      const SharedBuffer stored = Store(argument);
      arguments[IndexOf(argument.slot)] = Convert(argument, stored, stored, desc);
    };
    add(call.src);
    std::ranges::for_each(call.residuals, add);
    return arguments;
  }

  Tensor Convolve(const Call& call) {
    const dnnl::primitive_desc& desc = descs_.at(call.primitive);
    const Path path = PathOf(desc.impl_info_str(), plan_.transposed);
    progress_.Enter(path);
    const dnnl::primitive& primitive = primitives_.try_emplace(call.primitive, desc).first->second;

    Arguments arguments = Inputs(call, desc);
    const SharedBuffer output = Store(call.dst);
    const SharedBuffer blocked = AllocateIfOther(call.dst, *output, desc);
    if (blocked && !call.dst.tensor.bytes.empty()) Reorder(output, blocked);
    arguments[DNNL_ARG_DST] = blocked ? blocked : output;
    progress_.Enter(path);
    Execute(primitive, desc, std::move(arguments));
    if (blocked) {
      Reorder(blocked, output);
      progress_.Enter(path);
    }
    // The caller gives oneDNN the output's size, and a size of 0 is its way to do nothing.
    if (!call.possible) throw Refusal{Status::kDeclined, "the output is empty"};
    return output->Read();
  }

  const Plan plan_;
  const std::map<size_t, dnnl::primitive_desc> descs_;
  Progress& progress_;
  dnnl::stream stream_{Engine()};
  std::map<size_t, dnnl::primitive> primitives_;
  // Each constant as the caller holds it, and as the last run took it.
  std::vector<SharedBuffer> stored_;
  std::vector<SharedBuffer> packed_;
};

}  // namespace

Answer<Prepared> PrepareConvolution(Plan plan, DType input, Progress& progress) {
  if (const Answer<void> ready = Configure(plan.settings); !ready) {
    return std::unexpected(ready.error());
  }
  progress.Enter(PathOf("dispatch"));
  std::map<size_t, dnnl::primitive_desc> descs;
  std::vector<std::string> names;
  for (const Call& call : plan.calls) {
    if (descs.contains(call.primitive)) continue;
    try {
      VisitImplementations(plan, call, Engine(), [&](const auto& desc, int occurrence) {
        if (!IsChosen(plan.settings, desc, occurrence)) return true;
        descs[call.primitive] = desc;
        names.emplace_back(desc.impl_info_str());
        return false;
      });
    } catch (const dnnl::error& error) {
      const bool clean =
          error.status == dnnl_unimplemented || error.status == dnnl_invalid_arguments;
      if (clean) progress.Enter({});
      return RefuseFor(error, clean ? Status::kDeclined : Status::kFailed);
    }
    if (!descs.contains(call.primitive)) {
      progress.Enter({});
      return Refuse(Status::kDeclined, "oneDNN does not offer that implementation");
    }
  }
  progress.Enter(PathOf(names[0], plan.transposed));
  Numerics numerics = NumericsOf(plan.settings, names);
  if (numerics.narrow_int8 && input == DType::kQuint8) numerics.halves_weights = false;
  const bool usual = !IsQuantized(input) || numerics == NumericsOf(plan.settings, {});
  return Prepared{std::make_unique<Convolution>(std::move(plan), std::move(descs), progress),
                  usual ? std::nullopt : std::optional(std::move(numerics))};
}

std::vector<std::string> OtherImplementations(const Plan& plan) {
  std::vector<std::string> others;
  if (!Configure(plan.settings)) return others;
  bool passed_chosen = false;
  try {
    VisitImplementations(plan, plan.calls[0], Engine(), [&](const auto& desc, int occurrence) {
      if (!passed_chosen && IsChosen(plan.settings, desc, occurrence)) {
        passed_chosen = true;
      } else {
        others.push_back(ImplementationSetting(desc.impl_info_str(), occurrence));
      }
      return true;
    });
  } catch (const dnnl::error&) {
    return others;  // Preparing the same plan reports why.
  }
  return others;
}

}  // namespace convfuzz::onednn

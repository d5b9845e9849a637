#include "backends/onednn/buffer.h"

#include <fmt/format.h>

#include "backends/onednn/descriptors.h"

namespace convfuzz::onednn {

Buffer::Buffer(const Argument& argument, GuardSide side) {
  const GuardedBuffer::Placement placement = argument.Placement(side);
  const Dims shape = argument.Listed(argument.shape);
  const Dims strides = argument.Listed(argument.strides);
  if (argument.slot.IsWritten()) {
    stored_ = GuardedTensor::Output(argument.name, argument.type, shape, strides, placement);
    if (argument.values) stored_->Write(*argument.values);
  } else if (argument.values->shape == shape) {
    stored_ = GuardedTensor::Input(argument.name, *argument.values, strides, placement);
  } else {
    stored_ = GuardedTensor::Input(argument.name, argument.ListedValues(), strides, placement);
  }
  memory_ = {StoredDesc(argument), Engine(), stored_->data()};
}

Buffer::Buffer(const char* name, const dnnl::memory::desc& desc, DType type, GuardSide side) {
  const size_t element = Facts(type).bytes;
  opaque_.emplace(name, (desc.get_size() + element - 1) / element * element, type,
                  GuardedBuffer::Placement{side});
  memory_ = {desc, Engine(), opaque_->data()};
}

Answer<void> Buffer::CheckIntact() const {
  if (stored_) return stored_->CheckIntact();
  if (auto damage = opaque_->FindDamage()) return Refuse(Status::kMemory, *std::move(damage));
  if (!frozen_ || *frozen_ == Fingerprint()) return {};
  return Refuse(Status::kMemory, fmt::format("wrote into the {}", opaque_->name()));
}

size_t Buffer::Fingerprint() const {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(opaque_->data()), opaque_->size()});
}

}  // namespace convfuzz::onednn

#include "backends/xnnpack/calls.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace convfuzz::xnnpack {
namespace {

constexpr size_t kColumns = 96;

std::string_view StatusName(xnn_status status) {
  constexpr auto kNames = NameList("success", "uninitialized", "invalid_parameter", "invalid_state",
                                   "unsupported_parameter", "unsupported_hardware", "out_of_memory",
                                   "reallocation_required", "deprecated");
  const auto index = static_cast<size_t>(status);
  return index < kNames.size() ? kNames[index] : "unknown";
}

// definitions.cc.mustache draws the same line.
bool IsCleanDecline(xnn_status status) {
  return status == xnn_status_invalid_parameter || status == xnn_status_unsupported_parameter ||
         status == xnn_status_unsupported_hardware;
}

std::string Spell(const Argument& argument) {
  const std::string label = argument.label ? fmt::format("/*{}=*/", argument.label) : "";
  if (!argument.text.empty()) return label + argument.text;
  if (const auto* real = std::get_if<float>(&argument.value)) return label + FloatLiteral(*real);
  return label + std::to_string(std::get<int64_t>(argument.value));
}

std::string Spell(std::string_view macro, const Function& function, const Arguments& arguments) {
  std::string text = fmt::format("{}({}(", macro, function.name);
  size_t line_start = 0;
  for (const Argument& argument : arguments) {
    const std::string spelled = Spell(argument);
    if (text.size() - line_start + spelled.size() > kColumns) {
      line_start = text.size();
      text += "\n    ";
    } else if (text.back() == ',') {
      text += ' ';
    }
    text += spelled + ',';
  }
  text.pop_back();
  return text + "));";
}

}  // namespace

Argument Flags(const Arguments& flags) {
  Argument all{int64_t{0}, "flags"};
  for (const Argument& flag : flags) {
    std::get<int64_t>(all.value) |= std::get<int64_t>(flag.value);
    all.text += all.text.empty() ? flag.text : " | " + flag.text;
  }
  return all;
}

Argument Buffer::Data() const {
  if (memory == nullptr) return {static_cast<const void*>(nullptr), nullptr, name + ".data"};
  return {static_cast<const void*>(memory->data())};
}

Calls::Calls(GuardSide side, pthreadpool_t pool) : placement_{side, XNN_EXTRA_BYTES}, pool_(pool) {}

Calls::Calls(GuardSide side, Program& program, int threads) : Calls(side, nullptr) {
  program_ = &program;
  Must(CONVFUZZ_XNN_FUNCTION(xnn_initialize), {Null()});
  program.Add(threads == 1 ? "pthreadpool_t pool = nullptr;"
                           : fmt::format("pthreadpool_t pool = pthreadpool_create({});", threads));
}

Argument Calls::Pool() const { return {static_cast<const void*>(pool_), nullptr, "pool"}; }

void Calls::Try(const Function& function, const Arguments& arguments) {
  Call(function, arguments, true);
}

void Calls::Must(const Function& function, const Arguments& arguments) {
  Call(function, arguments, false);
}

void Calls::ExpectShape(const Argument& runtime, const Argument& id,
                        std::span<const size_t> expected) {
  if (printing()) {
    program_->Add(fmt::format("ExpectShape({}, {}, {{{}}});", runtime.text, id.text,
                              fmt::join(expected, ", ")));
    return;
  }
  Variable<size_t> rank;
  std::array<size_t, XNN_MAX_TENSOR_DIMS> dims{};
  Must(CONVFUZZ_XNN_NEWER_FUNCTION(xnn_get_external_value_shape),
       {runtime, id, rank.Address(), {static_cast<const void*>(dims.data())}});
  const auto actual = std::span(dims).first(rank.value);
  if (!status_ || std::ranges::equal(actual, expected)) return;
  status_ = Refuse(Status::kFailed,
                   fmt::format("the runtime gave an output the wrong shape ([{}] for [{}])",
                               fmt::join(actual, ", "), fmt::join(expected, ", ")));
}

std::vector<std::string> Calls::OperatorNames(const Argument& runtime) const {
  if (!kProfiles || printing() || !status_) return {};
  // XNNPACK sets the size only when the room is too small.
  Variable<size_t> size;
  std::string text;
  const auto ask = [&] {
    return CONVFUZZ_XNN_NEWER_FUNCTION(xnn_get_runtime_profiling_info)
        .invoke({runtime,
                 CONVFUZZ_XNN_NEWER_CONSTANT(xnn_profile_info_operator_name),
                 {std::ssize(text)},
                 {static_cast<const void*>(text.data())},
                 size.Address()});
  };
  if (ask() != xnn_status_out_of_memory) return {};
  text.resize(size.value);
  if (ask() != xnn_status_success) throw HarnessError("a runtime does not name its operators");
  std::vector<std::string> names;
  for (size_t at = 0; at < text.size(); at += names.back().size() + 1) {
    names.emplace_back(&text[at]);
  }
  return names;
}

void Calls::Call(const Function& function, const Arguments& arguments, bool may_decline) {
  if (printing()) {
    program_->Add(Spell(may_decline ? "TRY" : "MUST", function, arguments));
    return;
  }
  if (!status_) return;
  const xnn_status status = function.invoke(arguments);
  if (status == xnn_status_success) return;
  status_ = Refuse(may_decline && IsCleanDecline(status) ? Status::kDeclined : Status::kFailed,
                   fmt::format("{} returned xnn_status_{}", function.name, StatusName(status)));
}

std::string Calls::UniqueName(std::string_view stem) {
  const int count = ++name_counts_[std::string(stem)];
  return count == 1 ? std::string(stem) : fmt::format("{}{}", stem, count);
}

std::string Calls::Declare(std::string_view type, std::string_view stem) {
  if (!printing()) return {};
  std::string name = UniqueName(stem);
  program_->Add(fmt::format("{} {}{{}};", type, name));
  return name;
}

Argument Calls::SizeList(std::span<const size_t> sizes, const char* label) const {
  return {static_cast<const void*>(sizes.data()), label,
          printing() ? fmt::format("Sizes{{{}}}.data()", fmt::join(sizes, ", ")) : ""};
}

Buffer Calls::Keep(GuardedTensor tensor) {
  Tensors& owner = has_run_ ? current_ : constants_;
  owner.push_back(std::make_unique<GuardedTensor>(std::move(tensor)));
  return {.memory = owner.back().get()};
}

Buffer Calls::Input(const char* role, const Tensor& tensor, Dims strides) {
  if (!printing()) return Keep(GuardedTensor::Input(role, tensor, std::move(strides), placement_));
  Buffer buffer{UniqueName(role)};
  program_->Input(buffer.name, tensor, strides, placement_);
  return buffer;
}

Buffer Calls::Output(const char* role, DType type, Dims shape, Dims strides) {
  if (!printing()) {
    return Keep(
        GuardedTensor::Output(role, type, std::move(shape), std::move(strides), placement_));
  }
  Buffer buffer{UniqueName(role)};
  program_->Output(buffer.name, type, shape, strides, placement_);
  return buffer;
}

Argument Calls::Workspace(const Argument& size) {
  // The largest alignment that any version asks for.
  constexpr size_t kAlignment = 128;
  if (printing()) {
    return {static_cast<const void*>(nullptr), nullptr,
            fmt::format("std::aligned_alloc({0}, ({1} / {0} + 1) * {0})", kAlignment, size.text)};
  }
  workspace_.emplace("workspace", As<size_t>(size), DType::kQuint8,
                     GuardedBuffer::Placement{placement_.side, XNN_EXTRA_BYTES, kAlignment});
  return {static_cast<const void*>(workspace_->data())};
}

void Calls::BeginRun() {
  if (printing()) program_->Add("");
  has_run_ = true;
  status_ = {};
  // XNNPACK caches pointers into the last input. Keeping it gives the next one another address.
  previous_ = std::exchange(current_, {});
}

Answer<void> Calls::Outcome() const {
  if (!status_) return status_;
  for (const Tensors* tensors : {&current_, &previous_, &constants_}) {
    for (const auto& tensor : *tensors) {
      if (auto intact = tensor->CheckIntact(); !intact) return intact;
    }
  }
  return {};
}

}  // namespace convfuzz::xnnpack

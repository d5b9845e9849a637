// Runs the project's own convolution shaders, to test a Vulkan driver and its shader compiler.
#include <fmt/format.h>

#include <deque>
#include <map>

#include "backends/vulkan/device_limits.h"
#include "backends/vulkan/export.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz {
namespace vulkan {
namespace {

// A device with the pipelines compiled on it so far.
struct Context {
  explicit Context(const Options& options)
      : device(options.Get("device"), options.Get("validate") == "1") {}

  gpu::Device device;
  std::map<const Shader*, gpu::Kernel> kernels;
  bool lost = false;
};

// Turns what went wrong during `work` into its answer. A validation message overrides the rest,
// because nothing that follows invalid usage is the driver's fault.
template <typename Work>
auto Guard(Context& context, Work work) -> decltype(work()) {
  auto answer = [&]() -> decltype(work()) {
    try {
      return work();
    } catch (const gpu::Error& error) {
      context.lost |= error.result == VK_ERROR_DEVICE_LOST;
      return Refuse(error.IsOutOfMemory() ? Status::kDeclined : Status::kFailed, error.what());
    }
  }();
  const std::string messages = context.device.TakeValidationMessages();
  if (messages.empty()) return answer;
  return Refuse(Status::kHarnessError, messages);
}

// A binding in host memory and on the device.
class Resident {
 public:
  enum class Role : uint8_t { kInput, kOutput };

  Resident(const gpu::Device& device, const Binding& b, Role role = Role::kInput)
      : name_(b.name),
        host_(role == Role::kInput
                  ? GuardedTensor::Input(b.name, b.tensor, b.strides, {})
                  : GuardedTensor::Output(b.name, b.tensor.type, b.tensor.shape, b.strides, {})),
        array_(device, host_.data(), host_.size(), b.texture) {}

  const gpu::Array& array() const { return array_; }
  const GuardedTensor& host() const { return host_; }

  Answer<void> Download() const {
    if (array_.Read(host_.data())) return host_.CheckIntact();
    return Refuse(Status::kMemory, fmt::format("wrote beside the {}", name_));
  }

 private:
  const char* name_;
  GuardedTensor host_;
  gpu::Array array_;
};

class VulkanOperator : public Operator {
 public:
  VulkanOperator(std::shared_ptr<Context> context, Plan plan)
      : context_(std::move(context)),
        plan_(std::move(plan)),
        kernel_(context_->kernels
                    .try_emplace(plan_.shader, context_->device, plan_.shader->spirv,
                                 plan_.storage == Storage::kTexture)
                    .first->second) {
    for (const Binding& constant : plan_.constants) {
      constants_.emplace_back(context_->device, constant);
    }
  }

  Answer<std::vector<Tensor>> Run(size_t input) override {
    return Guard(*context_, [&] { return Execute(plan_.dispatches[input]); });
  }

 private:
  Answer<std::vector<Tensor>> Execute(const Dispatch& run) const {
    const Resident input(context_->device, run.input);
    const Resident residual(context_->device, run.residual);
    const Resident output(context_->device, run.output, Resident::Role::kOutput);
    std::vector<const Resident*> bound = {&input, &residual, &output};
    for (const Resident& constant : constants_) bound.push_back(&constant);
    std::vector<const gpu::Array*> arrays;
    arrays.reserve(bound.size());
    for (const Resident* resident : bound) arrays.push_back(&resident->array());
    kernel_.Run(arrays, run.push_constants, run.invocations);
    for (const Resident* resident : bound) {
      if (auto intact = resident->Download(); !intact) return std::unexpected(intact.error());
    }
    return std::vector{output.host().Read()};
  }

  std::shared_ptr<Context> context_;
  Plan plan_;
  const gpu::Kernel& kernel_;
  std::deque<Resident> constants_;
};

Numerics SpecifiedNumerics() {
  return {.rounds_either_way = true,
          .source =
              "Vulkan specification, \"Precision and Operation of SPIR-V Instructions\": "
              "the rounding mode is implementation-defined unless a shader sets one"};
}

Numerics HalfSumNumerics() {
  Numerics numerics = SpecifiedNumerics();
  numerics.accumulator = DType::kF16;
  numerics.source += "; convfuzz's texture.comp sums f16 in f16";
  return numerics;
}

std::string DriverVersion(const gpu::Device& device) {
  return fmt::format("{} {}", device.driver().driverName, device.driver().driverInfo);
}

std::string Mend(const gpu::Error& error) {
  if (error.result == VK_ERROR_UNKNOWN) return error.what();
  return fmt::format("{}; install {}", error.what(),
                     error.result == VK_ERROR_LAYER_NOT_PRESENT
                         ? "vulkan-validationlayers for validate=1"
                         : "your GPU's Vulkan driver, or mesa-vulkan-drivers for a software one");
}

class VulkanBackend : public Backend {
 public:
  Description Describe(const Options& options) override {
    Description description{.name = "vulkan", .settings = {"device", "validate"}};
    for (const Storage storage : AllValues<Storage>()) {
      description.variants.push_back({.options = fmt::format("storage={}", Name(storage)),
                                      .numerics = SpecifiedNumerics(),
                                      .avoid = UnsupportedTraits(storage)});
    }
    if (const auto context = Open(options)) {
      description.version = DriverVersion((*context)->device);
      description.device = (*context)->device.properties().deviceName;
    } else {
      description.version = "unknown";
      description.unavailable = context.error().reason;
    }
    return description;
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                           Progress& progress) override {
    const auto context = Open(variant);
    if (!context) return std::unexpected(context.error());
    Answer<Plan> plan = PlanFor(problem, variant, (*context)->device);
    if (!plan) return std::unexpected(plan.error());
    progress.Enter({std::string(plan->shader->name), std::string(Name(plan->storage))});
    std::optional<Numerics> numerics;
    if (plan->storage == Storage::kTexture && problem.spelled.OutputType() == DType::kF16) {
      numerics = HalfSumNumerics();
    }
    return Guard(**context, [&]() -> Answer<Prepared> {
      return Prepared{std::make_unique<VulkanOperator>(*context, *std::move(plan)), numerics};
    });
  }

  std::optional<Reproducer> Export(const Problem& problem, const Options& variant,
                                   const Expectation& expected) override {
    const auto context = Open(variant);
    if (!context) return std::nullopt;
    const gpu::Device& device = (*context)->device;
    return ExportPlan(
        problem, [&](const Problem& part) { return PlanFor(part, variant, device); }, expected,
        variant.Get("device"),
        fmt::format("Vulkan on {}, {}", device.properties().deviceName, DriverVersion(device)));
  }

 private:
  static Answer<Plan> PlanFor(const Problem& problem, const Options& variant,
                              const gpu::Device& device) {
    const auto storage = FromName<Storage>(variant.Get("storage", "buffer"));
    if (!storage) return Refuse(Status::kHarnessError, "storage must be buffer or texture");
    Answer<Plan> plan = Lower(problem, *storage);
    if (!plan) return plan;
    if (auto fits = CheckLimits(*plan, device); !fits) return std::unexpected(fits.error());
    return plan;
  }

  Answer<std::shared_ptr<Context>> Open(const Options& options) {
    const std::string validate = options.Get("validate", "0");
    if (validate != "0" && validate != "1") {
      return Refuse(Status::kHarnessError,
                    fmt::format("validate is \"{}\"; give 0 or 1", validate));
    }
    std::shared_ptr<Context>& context = contexts_[{options.Get("device"), validate}];
    try {
      if (!context || context->lost) context = std::make_shared<Context>(options);
    } catch (const gpu::Error& error) {
      return Refuse(Status::kHarnessError, Mend(error));
    }
    return context;
  }

  std::map<std::pair<std::string, std::string>, std::shared_ptr<Context>> contexts_;
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<Backend> MakeVulkanBackend() { return std::make_unique<vulkan::VulkanBackend>(); }

}  // namespace convfuzz

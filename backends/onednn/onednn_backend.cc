#include "backends/onednn/onednn_backend.h"

#include <dnnl.h>
#include <fmt/format.h>

#include "backends/onednn/convolution.h"
#include "backends/onednn/export.h"
#include "backends/onednn/numerics.h"

namespace convfuzz {
namespace onednn {
namespace {

std::string Version() {
  const dnnl_version_t& version = *dnnl_version();
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

Answer<Plan> PlanOf(const Problem& problem, const Options& variant) {
  const Answer<Settings> settings = ParseSettings(variant, DNNL_VERSION_MAJOR);
  if (!settings) return std::unexpected(settings.error());
  return Translate(problem, *settings);
}

class OneDnnBackend : public Backend {
 public:
  Description Describe(const Options& /*options*/) override {
    return {.name = CONVFUZZ_ONEDNN_NAME,
            .version = Version(),
            .variants = ListVariants(DNNL_VERSION_MAJOR),
            .settings = {"algorithm", "impl"},
            .features = {"then=leaky_relu", "then=hardswish", "then=sigmoid", "gradient=input",
                         "gradient=weight", "gradient=bias", "special_values", "invalid_argument",
                         "input_view", "weight_view", "output_gradient_view", "size=streamed"}};
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                           Progress& progress) override {
    Answer<Plan> plan = PlanOf(problem, variant);
    if (!plan) return std::unexpected(plan.error());
    Answer<Dispatched> descs = Dispatch(*plan, progress);
    if (!descs) return std::unexpected(descs.error());
    // Its deconvolutions take any algorithm, and then ignore it.
    if (plan->algorithm() == Algorithm::kWinograd &&
        !ImplementationNames(*descs)[0].contains("wino"))
      return Refuse(Status::kInexpressible, "it has no Winograd kernel for this");
    auto numerics = NumericsOf(problem, plan->settings, ImplementationNames(*descs));
    if (!numerics) return std::unexpected(numerics.error());
    return Prepared{MakeConvolution(*std::move(plan), *std::move(descs), progress),
                    *std::move(numerics)};
  }

  std::vector<std::string> Alternatives(const Problem& problem, const Options& variant) override {
    const Answer<Plan> plan = PlanOf(problem, variant);
    return plan ? OtherImplementations(*plan) : std::vector<std::string>{};
  }

  std::optional<Reproducer> Export(const Problem& problem, const Options& variant,
                                   const Expectation& expected) override {
    return ExportPlan(
        problem, [&](const Problem& part) { return PlanOf(part, variant); }, expected,
        {fmt::format("oneDNN {}, {}", Version(), variant.Text()), CONVFUZZ_ONEDNN_PREFIX});
  }
};

}  // namespace
}  // namespace onednn

std::unique_ptr<Backend> MakeOneDnnBackend() { return std::make_unique<onednn::OneDnnBackend>(); }

}  // namespace convfuzz

// XNNPACK as a backend: runs a translation's calls, or prints them as a reproducer.
#include <fmt/format.h>

#include "backends/xnnpack/convolution.h"
#include "backends/xnnpack/translation.h"
#include "backends/xnnpack/variants.h"

namespace convfuzz {

extern const std::string_view kXnnpackDefinitions;

namespace xnnpack {
namespace {

Answer<std::unique_ptr<Translation>> Translate(const Problem& problem, Api api) {
  if (api == Api::kSubgraph) return TranslateToSubgraph(problem);
  return TranslateToOperator(problem,
                             api == Api::kNchw ? Order::kChannelsFirst : Order::kChannelsLast);
}

// A pool's idle workers spin for milliseconds, on cores that the driver and the other jobs need.
// XNN_FLAG_YIELD_WORKERS would not do: a deconvolution drops it.
void PutToSleep(pthreadpool_t pool) {
  pthreadpool_parallelize_1d(
      pool, [](void* /*context*/, size_t /*index*/) {}, nullptr,
      pthreadpool_get_threads_count(pool), PTHREADPOOL_FLAG_YIELD_WORKERS);
}

class RunningTranslation : public Operator {
 public:
  RunningTranslation(const Problem& problem, pthreadpool_t pool,
                     std::unique_ptr<Translation> translation)
      : output_type_(problem.spelled.OutputType()),
        woken_pool_(IsWorthThreads(problem) ? pool : nullptr),
        calls_(problem.spelled.guard, pool),
        translation_(std::move(translation)) {}

  Answer<void> Prepare(Progress& progress) {
    progress.Enter(translation_->path());
    translation_->Prepare(calls_);
    progress.Enter(translation_->path());
    return calls_.Outcome();
  }

  Answer<std::vector<Tensor>> Run(size_t input) override {
    calls_.BeginRun();
    const std::vector<Buffer> buffers = translation_->Run(calls_, input);
    if (woken_pool_ != nullptr) PutToSleep(woken_pool_);
    if (const Answer<void> outcome = calls_.Outcome(); !outcome) {
      return std::unexpected(outcome.error());
    }
    std::vector<Tensor> outputs;
    for (const Buffer& buffer : buffers) {
      Tensor& output = outputs.emplace_back(buffer.memory->Read());
      // A runtime that computes in f16 stores its results as f32.
      if (output.type != output_type_) output = Converted(output, output_type_);
    }
    return outputs;
  }

 private:
  DType output_type_;
  pthreadpool_t woken_pool_;
  Calls calls_;  // Owns the constants, which must outlive the library's handles.
  std::unique_ptr<Translation> translation_;
};

class XnnpackBackend : public Backend {
 public:
  XnnpackBackend() : initialized_(xnn_initialize(nullptr) == xnn_status_success) {}
  ~XnnpackBackend() override {
    if (initialized_) xnn_deinitialize();
  }

  Description Describe(const Options& /*options*/) override {
    return {.name = CONVFUZZ_XNNPACK_NAME,
            .version = CONVFUZZ_XNNPACK_VERSION,
            .variants = Variants(),
            .unavailable = initialized_ ? "" : "xnn_initialize does not accept this CPU",
            .features = {"then=leaky_relu", "then=hardswish", "then=sigmoid", "invalid_argument",
                         "size=streamed"}};
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                           Progress& progress) override {
    const Answer<Settings> settings = ReadSettings(variant);
    if (!settings) return std::unexpected(settings.error());
    auto translation = Translate(problem, settings->api);
    if (!translation) return std::unexpected(translation.error());
    auto op = std::make_unique<RunningTranslation>(problem, Pool(settings->threads),
                                                   *std::move(translation));
    if (const Answer<void> prepared = op->Prepare(progress); !prepared) {
      return std::unexpected(prepared.error());
    }
    return Prepared{std::move(op), NumericsFor(problem.spelled)};
  }

  std::optional<Reproducer> Export(const Problem& problem, const Options& variant,
                                   const Expectation& expected) override {
    const Answer<Settings> settings = ReadSettings(variant);
    if (!settings) return std::nullopt;
    Program program(problem);
    const bool is_written = program.Write(expected, [&](const Problem& part) {
      const auto translation = Translate(part, settings->api);
      if (!translation) return false;
      Calls calls(part.spelled.guard, program, settings->threads);
      (*translation)->Prepare(calls);
      for (size_t input = 0; input < part.inputs.size(); ++input) {
        calls.BeginRun();
        std::vector<std::string> names;
        for (const Buffer& output : (*translation)->Run(calls, input)) names.push_back(output.name);
        program.ExpectAll(input, names);
      }
      return true;
    });
    if (!is_written) return std::nullopt;
    return std::move(program).Finish(
        {.library = fmt::format("XNNPACK {}, {}", CONVFUZZ_XNNPACK_VERSION, variant.Text()),
         .includes = "#include <xnnpack.h>",
         .definitions = kXnnpackDefinitions,
         .flags = CONVFUZZ_XNNPACK_FLAGS,
         .sections = {{"impossible", IsPossible(problem.graphs) ? "" : "yes"}}});
  }

 private:
  pthreadpool_t Pool(int threads) {
    if (threads == 1) return nullptr;
    if (pool_) return pool_.get();
    pool_.reset(pthreadpool_create(threads));
    if (!pool_) throw HarnessError("cannot start XNNPACK's thread pool");
    PutToSleep(pool_.get());
    return pool_.get();
  }

  bool initialized_;
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_{nullptr, pthreadpool_destroy};
};

}  // namespace
}  // namespace xnnpack

std::unique_ptr<Backend> MakeXnnpackBackend() {
  return std::make_unique<xnnpack::XnnpackBackend>();
}

}  // namespace convfuzz

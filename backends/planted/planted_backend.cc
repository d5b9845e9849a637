// A correct backend with switchable faults, against which convfuzz measures itself.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <random>
#include <ranges>

#include "backends/planted/differentiate.h"
#include "backends/planted/evaluate.h"
#include "backends/planted/faults.h"
#include "backends/planted/injections.h"
#include "backends/planted/streaming.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace planted {
namespace {

struct Settings {
  Mode mode;
  std::vector<Fault> faults;
  int64_t tap = 0;
};

std::expected<Settings, std::string> ParseSettings(const Options& options) {
  const std::string mode_name = options.Get("mode", "plain");
  const auto mode = std::ranges::find(AllModes(), mode_name, &Mode::name);
  if (mode == AllModes().end()) {
    return std::unexpected(
        fmt::format("there is no mode \"{}\"; `convfuzz backends` lists them", mode_name));
  }
  Settings settings{*mode};
  const std::string names = options.Get("faults");
  for (const auto part : std::views::split(names, '+')) {
    try {
      settings.faults.push_back(ParseFault({part.begin(), part.end()}));
    } catch (const InputError& error) {
      return std::unexpected(error.what());
    }
  }
  const std::string tap = options.Get("tap", "0");
  const auto [end, error] = std::from_chars(tap.data(), tap.data() + tap.size(), settings.tap);
  if (error != std::errc{} || end != tap.data() + tap.size() || settings.tap < 0) {
    return std::unexpected(fmt::format("tap is \"{}\"; give a number from 0 up", tap));
  }
  return settings;
}

Path ChoosePath(const Problem& problem, const Mode& mode) {
  const Geometry& conv = problem.graphs[0].conv;
  std::string_view kernel = "direct";
  if (conv.Taps() == conv.group_in()) kernel = "pointwise";
  if (conv.groups > 1 && conv.group_in() == 1) kernel = "depthwise";
  if (conv.transposed) kernel = "transposed";
  std::string family =
      fmt::format("{}_{}", kernel, IsQuantized(problem.spelled.dtype) ? "int8" : "float");
  return {fmt::format("{}:{}", family, mode.name), std::move(family)};
}

void Inject(std::span<const Fault> faults, Stage stage, Site& site) {
  for (const Fault& fault : faults) {
    if (fault.stage == stage) fault.inject(site);
  }
}

class PlantedOperator : public Operator {
 public:
  PlantedOperator(Problem problem, const Arithmetic& arithmetic, std::vector<Fault> faults,
                  History history)
      : problem_(std::move(problem)),
        arithmetic_(arithmetic),
        faults_(std::move(faults)),
        history_(std::move(history)) {}

  Answer<std::vector<Tensor>> Run(size_t input) override {
    const Case& c = problem_.spelled;
    const Layout layout = c.layout.value_or(Layout{});
    Site site{problem_, arithmetic_, history_, input};
    Tensor& weight = site.problem.weight;
    site.input_memory = GuardedTensor::Input(
        "input", site.x(),
        c.input_view
            ? c.input_view->Strides(site.x().shape)
            : Strides(site.x().shape, layout.order, layout.input_channel_gap, layout.input_row_gap),
        {c.guard});
    site.weight_memory = GuardedTensor::Input(
        "weights", weight,
        c.weight_view ? c.weight_view->Strides(weight.shape)
                      : Strides(weight.shape, c.weight_layout.value_or(Order::kChannelsFirst)),
        {c.guard});
    site.x().bytes = site.input_memory->Read().bytes;
    weight.bytes = site.weight_memory->Read().bytes;

    Inject(faults_, Stage::kCompute, site);
    if (site.refusal) return std::unexpected(*site.refusal);
    site.results = Evaluate(site.problem, input, site.arithmetic);
    Inject(faults_, Stage::kResult, site);
    for (const Tensor& result : site.results) {
      site.output_memory.push_back(GuardedTensor::Output(
          "output", result.type, result.shape,
          Strides(result.shape, layout.order, layout.output_channel_gap), {c.guard}));
      site.output_memory.back().Write(result);
    }
    Inject(faults_, Stage::kStore, site);
    Answer<std::vector<Tensor>> outputs = Collect(site);
    if (outputs && !c.gradients.empty()) {
      Site backward{problem_, arithmetic_, history_, input};
      Inject(faults_, Stage::kBackward, backward);
      std::ranges::move(Differentiate(backward.problem, input, backward.arithmetic),
                        std::back_inserter(*outputs));
    }
    history_.inputs_run.push_back(input);
    history_.last_results = std::move(site.results);
    return outputs;
  }

 private:
  static Answer<std::vector<Tensor>> Collect(const Site& site) {
    Answer<void> intact = site.input_memory->CheckIntact();
    if (intact) intact = site.weight_memory->CheckIntact();
    std::vector<Tensor> outputs;
    for (const GuardedTensor& output : site.output_memory) {
      if (intact) intact = output.CheckIntact();
      outputs.push_back(output.Read());
    }
    if (!intact) return std::unexpected(intact.error());
    return outputs;
  }

  Problem problem_;
  Arithmetic arithmetic_;
  std::vector<Fault> faults_;
  History history_;
};

class StreamingOperator : public Operator {
 public:
  StreamingOperator(const Problem& problem, const Arithmetic& arithmetic)
      : problem_(problem), arithmetic_(arithmetic) {}

  Answer<std::vector<Tensor>> Run(size_t /*input*/) override {
    std::vector<Tensor> outputs;
    outputs.push_back(ConvolveInRows(problem_, arithmetic_));
    return outputs;
  }

 private:
  const Problem& problem_;
  Arithmetic arithmetic_;
};

// Only the faults of huge tensors act here, since the others work on a copy of the problem.
Answer<Prepared> PrepareStreaming(const Problem& problem, std::span<const Fault> faults) {
  if (!SuitsStreaming(problem.spelled))
    return Refuse(Status::kInexpressible, "only clamps follow a streamed convolution");
  const History history;
  Site site{{}, {}, history};
  for (const Fault& fault : faults) {
    if (fault.inject == inject::WrapInputIndex || fault.inject == inject::WrapOutputOffset)
      fault.inject(site);
  }
  return Prepared{std::make_unique<StreamingOperator>(problem, site.arithmetic), Numerics{}};
}

class PlantedBackend : public Backend {
 public:
  Description Describe(const Options& options) override {
    Description description{.name = "planted",
                            .version = "1",
                            .settings = {"faults", "tap"},
                            .timeout_seconds = 1,
                            .features = TraitNames(AllFeatures())};
    for (const Mode& mode : AllModes()) {
      description.variants.push_back(
          {.options = fmt::format("mode={}", mode.name), .numerics = Declare(mode.arithmetic)});
    }
    if (const auto settings = ParseSettings(options); !settings) {
      description.unavailable = settings.error();
    }
    return description;
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                           Progress& progress) override {
    auto settings = ParseSettings(variant);
    if (!settings) return Refuse(Status::kHarnessError, settings.error());
    progress.Enter(ChoosePath(problem, settings->mode));

    const bool possible = IsPossible(problem.graphs);
    History history{.earlier_traits = traits_seen_, .tap = settings->tap};
    std::vector<Fault>& faults = settings->faults;
    if (!faults.empty()) {
      const TraitSet traits = TraitsOf(problem.spelled);
      traits_seen_ |= traits;
      history.unlucky = entropy_() % 3 == 0;
      std::erase_if(faults, [&](const Fault& fault) {
        const TraitPattern condition = TraitPattern::Parse(fault.condition);
        return !condition.Matches(traits) ||
               (problem.spelled.IsInvalid() &&
                std::ranges::none_of(fault.condition,
                                     [](auto& term) { return term.starts_with("invalid"); })) ||
               (!possible && std::ranges::count(fault.condition, "impossible") == 0);
      });
    }

    if (possible && IsStreamed(problem.spelled)) return PrepareStreaming(problem, faults);
    Site site{problem, Specialize(settings->mode.arithmetic, problem), history};
    if (!possible) site.refusal = {Status::kDeclined, "the output would be empty"};
    if (problem.spelled.IsInvalid()) site.refusal = {Status::kDeclined, "an argument is invalid"};
    Inject(faults, Stage::kPrepare, site);
    if (site.refusal) return std::unexpected(*site.refusal);
    return Prepared{std::make_unique<PlantedOperator>(std::move(site.problem), site.arithmetic,
                                                      std::move(faults), history),
                    Declare(site.arithmetic)};
  }

 private:
  TraitSet traits_seen_;
  std::random_device entropy_;
};

}  // namespace
}  // namespace planted

std::unique_ptr<Backend> MakePlantedBackend() {
  return std::make_unique<planted::PlantedBackend>();
}

}  // namespace convfuzz

#include "harness/model/layers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "harness/case/case_file.h"
#include "harness/case/validate.h"
#include "harness/system/error.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

// Those that contradict none of the options that it knows. They get those that are settings.
std::vector<Variant> VariantsFor(const std::string& options, const Description& backend) {
  const Options all(options);
  Options taken;
  for (const auto& [key, value] : all.entries()) {
    const auto has_it = [&](const Variant& variant) {
      return Options(variant.options).Find(key) == value;
    };
    if (std::ranges::count(backend.settings, key) > 0 ||
        std::ranges::any_of(backend.variants, has_it))
      taken.Set(key, value);
  }
  return SelectVariants(backend, taken);
}

// Takes the outermost neighbour away, and returns its name. Empty if there is none to take.
std::string DropNeighbour(Case& c) {
  if (c.then.empty()) {
    const bool had_pads = !std::exchange(c.before, {}).empty();
    return had_pads && IsWellFormed(c) && HasAnswer(c) ? "pad" : "";
  }
  std::string name(c.then.back().kind().name);
  c.then.pop_back();
  if (!c.tensors.operands.empty()) c.tensors.operands.pop_back();
  return name;
}

using ChooseVariants = std::function<std::vector<Variant>(const ModelLayer&, const Description&)>;

class LayerJob {
 public:
  LayerJob(Campaign& campaign, const ChooseVariants& choose)
      : campaign_(campaign), choose_(choose) {
    for (const Target& target : campaign.targets())
      runners_.emplace_back(target, campaign.limits());
  }

  // All the runs on one data come together, so that the reference computes it once.
  void Check(const ModelLayer& layer, const Case& own, std::vector<Row>& rows) {
    std::vector<std::tuple<size_t, Variant, Case>> twins;
    for (size_t target = 0; target < runners_.size(); ++target) {
      for (const Variant& variant : choose_(layer, campaign_.targets()[target].description)) {
        const auto [c, outcome] = RunWithWhatFuses(own, variant, runners_[target]);
        rows.push_back(Record(layer, layer.name, target, variant, c, outcome));
        if (outcome.verdict <= Verdict::kFallback && c.tensors.from_model)
          twins.emplace_back(target, variant, WithoutModel(c));
      }
    }
    for (const auto& [target, variant, exact] : twins) {
      // Models repeat their shapes.
      const auto [known, is_new] = exact_.try_emplace({target, variant.options, FormatCase(exact)});
      if (is_new) known->second = checker_.CheckOne(exact, variant, runners_[target]);
      rows.push_back(
          Record(layer, layer.name + " on exact data", target, variant, exact, known->second));
    }
  }

 private:
  // A backend does not fuse a neighbour that it cannot express.
  std::pair<Case, Outcome> RunWithWhatFuses(const Case& own, const Variant& variant,
                                            Runner& runner) {
    Outcome whole = checker_.CheckOne(own, variant, runner);
    Case c = own;
    std::vector<std::string> dropped;
    while (whole.verdict == Verdict::kUnsupported &&
           !dropped.emplace_back(DropNeighbour(c)).empty()) {
      Outcome outcome = checker_.CheckOne(c, variant, runner);
      if (outcome.verdict == Verdict::kUnsupported) continue;
      if (outcome.reason.empty())
        outcome.reason = fmt::format("without its {}: {}", fmt::join(dropped, ", "), whole.reason);
      return {std::move(c), std::move(outcome)};
    }
    return {own, std::move(whole)};
  }

  Row Record(const ModelLayer& layer, std::string name, size_t target, const Variant& variant,
             const Case& c, const Outcome& outcome) {
    campaign_.scoreboard().Count(target, variant, c, TraitsOf(c), outcome);
    Row row{std::move(name),   campaign_.targets()[target].name(),
            variant.options,   outcome.verdict,
            outcome.path.name, outcome.reason};
    row.layer = layer.name;
    row.deviation = outcome.deviation;
    if (!outcome.failing) return row;
    // Whatever went wrong may have damaged the process.
    runners_[target].Restart();
    const Placement placement =
        campaign_.docket().Place(target, Failure::Of(outcome, variant), runners_[target]);
    row.finding = placement.unexplained ? campaign_.docket().WorkUp(target, *placement.unexplained)
                                        : placement.id;
    return row;
  }

  Campaign& campaign_;
  const ChooseVariants& choose_;
  const Checker checker_ = Checker::Remembering();
  std::deque<WorkerRunner> runners_;
  std::map<std::tuple<size_t, std::string, std::string>, Outcome> exact_;
};

void RunLayers(Campaign& campaign, const std::filesystem::path& folder,
               const std::vector<ModelLayer>& layers, int jobs, const ChooseVariants& choose) {
  std::vector<std::vector<Row>> rows(layers.size());
  std::atomic<size_t> next = 0;
  const auto hand_over = [&] {
    for (std::vector<Row>& some : rows) campaign.scoreboard().AddRows(std::move(some));
  };
  try {
    campaign.RunJobs(jobs, [&](int) {
      LayerJob job(campaign, choose);
      for (size_t i = next++; i < rows.size() && !campaign.limits().should_stop(); i = next++) {
        campaign.scoreboard().SetStep(fmt::format("convolution {} of {}", i + 1, rows.size()));
        if (layers[i].unchecked.empty())
          job.Check(layers[i], LoadCase(folder / LayerFileName(i)), rows[i]);
      }
      while (campaign.docket().TriageNext()) {
      }
    });
  } catch (...) {
    hand_over();
    throw;
  }
  hand_over();
}

}  // namespace

std::vector<NamedCase> SurveyLayers(const std::filesystem::path& folder, ModelResults& model) {
  std::vector<NamedCase> shapes;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    ModelLayer& layer = model.layers[i];
    if (!layer.unchecked.empty()) continue;
    const std::filesystem::path file = folder / LayerFileName(i);
    try {
      const Case c = LoadCase(file);
      if (!HasAnswer(c)) throw InputError(file.string() + ": its input is smaller than its kernel");
      shapes.push_back({layer.name, WithoutModel(c)});
    } catch (const InputError& error) {
      layer.unchecked = error.what();
      const std::string prefix = file.string() + ": ";
      if (layer.unchecked.starts_with(prefix)) layer.unchecked.erase(0, prefix.size());
    }
  }
  return shapes;
}

void CheckLayers(Campaign& campaign, const std::filesystem::path& folder, const ModelResults& model,
                 int jobs) {
  RunLayers(campaign, folder, model.layers, jobs,
            [](const ModelLayer& layer, const Description& backend) {
              return VariantsFor(layer.options, backend);
            });
}

void CheckOnOtherKernels(Campaign& campaign, const std::filesystem::path& folder, int jobs) {
  const Results results = campaign.Snapshot();
  std::map<std::string, std::vector<std::string>> lacking;  // By backend, the options that do.
  for (const WholeRun& run : results.model->whole) {
    if (!results.UnreachedKernels(run).empty()) lacking[run.backend].push_back(run.variant);
  }
  if (lacking.empty()) return;
  RunLayers(
      campaign, folder, results.model->layers, jobs,
      [&](const ModelLayer& layer, const Description& backend) {
        std::vector<Variant> variants;
        const std::string setting = layer.alternative.substr(0, layer.alternative.find('='));
        if (!lacking.contains(backend.name) || std::ranges::count(backend.settings, setting) == 0)
          return variants;
        for (const std::string& whole : lacking.at(backend.name)) {
          const Variant wanted =
              WithOptions(WithOptions({whole}, layer.options), layer.alternative);
          std::ranges::move(VariantsFor(wanted.options, backend), std::back_inserter(variants));
        }
        return variants;
      });
}

}  // namespace convfuzz

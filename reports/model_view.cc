#include "reports/model_view.h"

#include <algorithm>
#include <cmath>

#include "harness/case/given.h"
#include "harness/worker/options.h"

namespace convfuzz {
namespace {

constexpr size_t kLayersNamed = 4;

std::string Percent(double share) {
  return share > 0 && share < 1e-4 ? "under 0.01%" : fmt::format("{:.3g}%", 100 * share);
}

std::string ErrorOf(const Deviation& error) {
  if (error.outputs == 0) return "";
  const std::string size = error.in_steps ? fmt::format("{:.0f} step{}", error.largest,
                                                        std::round(error.largest) == 1 ? "" : "s")
                                          : fmt::format("{:.2g}", error.largest);
  if (error.outside > 0) {
    return fmt::format("{} of outputs are off, by up to {}",
                       Percent(static_cast<double>(error.outside) / error.outputs), size);
  }
  if (error.largest == 0) return "none";
  return error.in_steps ? size + ", at a near tie"
                        : fmt::format("{}, {} of its bound", size, Percent(error.of_bound));
}

std::string StateOf(Verdict verdict) {
  return verdict == Verdict::kPass      ? "pass"
         : IsFailure(verdict)           ? "fail"
         : verdict == Verdict::kAllowed ? "part"
                                        : "none";
}

// One entry for each outcome of a layer on a backend, with the variants that have it.
Json RunsOf(const std::vector<const Row*>& rows) {
  Json runs = Json::array();
  size_t variants = 0;
  for (const Row* own : rows) {
    if (!own->HasModelTensors()) continue;
    ++variants;
    const auto exact = std::ranges::find_if(rows, [&](const Row* row) {
      return row != own && row->variant == own->variant && row->verdict > own->verdict;
    });
    const Row& worst = exact == rows.end() ? *own : **exact;
    const bool says_more = worst.verdict != Verdict::kAllowed || own->deviation.outside == 0;
    Json run = {
        {"verdict", Name(worst.verdict)},
        {"state", StateOf(worst.verdict)},
        {"is_notable", worst.verdict != Verdict::kPass && worst.verdict != Verdict::kFallback},
        {"on_exact_data", &worst != own},
        {"implementation", own->implementation},
        {"error", &worst == own ? ErrorOf(own->deviation) : ""},
        {"reason", says_more && worst.deviation.outside == 0 ? worst.reason : ""},
        {"finding", worst.finding}};
    auto same = std::ranges::find_if(runs, [&](Json other) {
      other.erase("variants");
      return other == run;
    });
    if (same == runs.end()) same = runs.insert(runs.end(), std::move(run));
    (*same)["variants"].push_back(own->variant);
  }
  for (Json& run : runs) {
    const auto names = run["variants"].get<std::vector<std::string>>();
    run["variants"] = names.size() == variants ? "" : fmt::to_string(fmt::join(names, "; "));
  }
  return runs;
}

// The kernels on which the whole model runs more convolutions than were checked there.
std::string OtherKernels(const WholeRun& run, const Results& results) {
  const Options whole(run.variant);
  std::map<std::string, int64_t> counts;
  for (const std::string& name : run.implementations) ++counts[name];
  for (const Row& row : results.rows) {
    const Options own(row.variant);
    if (row.backend == run.backend && row.HasModelTensors() &&
        std::ranges::all_of(whole.entries(),
                            [&](auto& option) { return own.Find(option.first) == option.second; }))
      --counts[row.implementation];
  }
  std::vector<std::string> others;
  for (const auto& [name, count] : counts) {
    if (count > 0) others.push_back(fmt::format("{} on {}", count, name));
  }
  return fmt::to_string(fmt::join(others, ", "));
}

Json WholeView(const WholeRun& run, const Results& results) {
  constexpr auto kWords = NameList("agrees", "is off, as its convolutions explain",
                                   "was not compared", "differs", "fails");
  return {{"variant", run.variant},
          {"words", kWords[static_cast<size_t>(run.verdict)]},
          {"reason", run.reason},
          {"is_elsewhere", run.IsWrongElsewhere()},
          {"other_kernels", OtherKernels(run, results)}};
}

Json LayersOn(const BackendResults& backend, const Results& results) {
  std::map<std::string, std::vector<const Row*>> rows;
  bool any_allowed = false;
  for (const Row& row : results.rows) {
    if (row.backend != backend.name) continue;
    rows[row.layer].push_back(&row);
    any_allowed |= row.verdict == Verdict::kAllowed;
  }
  const ModelResults& model = *results.model;
  Json layers = Json::array();
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const ModelLayer& layer = model.layers[i];
    layers.push_back({{"number", i + 1},
                      {"layer", layer.name},
                      {"summary", layer.summary},
                      {"seeded", layer.seeded},
                      {"unchecked", layer.unchecked.empty() && rows[layer.name].empty()
                                        ? "the run ended before it"
                                        : layer.unchecked},
                      {"file", results.IsInexact(layer) && !results.merged ? LayerFileName(i) : ""},
                      {"runs", RunsOf(rows[layer.name])}});
  }
  Json whole = Json::array();
  for (const WholeRun& run : model.whole) {
    if (run.backend == backend.name) whole.push_back(WholeView(run, results));
  }
  return {{"backend", backend.name},
          {"version", backend.version},
          {"checked", results.CheckedLayers(backend.name).size()},
          {"total", model.layers.size()},
          {"any_allowed", any_allowed},
          {"layers", std::move(layers)},
          {"whole", std::move(whole)}};
}

}  // namespace

Json ModelViewOf(const Results& results) {
  if (!results.model) return false;
  Json backends = Json::array();
  for (const BackendResults& backend : results.backends)
    backends.push_back(LayersOn(backend, results));
  return {{"model_name", results.model->name},
          {"model_notes", results.model->notes},
          {"mend",
           "Allowed layers lose accuracy to 8-bit arithmetic that the library documents for CPUs "
           "without VNNI. To mend that, quantize with unsigned activations and a reduced range: "
           "reduce_range=True in ONNX Runtime's tool."},
          {"checks", std::move(backends)}};
}

std::string LayersOf(const Finding& finding, const Results& results) {
  std::vector<std::string> names;
  for (const Row& row : results.rows) {
    if (!row.layer.empty() && row.finding == finding.id &&
        std::ranges::count(names, row.layer) == 0)
      names.push_back(row.layer);
  }
  const size_t shown = std::min(names.size(), kLayersNamed);
  return fmt::format("{}{}", fmt::join(std::span(names).first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::string ModelContentOf(const Finding& finding, const Results& results) {
  const Case& c = finding.minimal;
  if (!finding.from_model && !results.model) return "";
  const QuantizationSpec& q = c.quantization;
  const bool has_scales = q.input_scale || q.output_scale || !q.weight_scale.empty();
  int64_t weights = 0;
  int64_t activations = 0;
  for (const Given& given : AllGiven(c)) {
    const bool is_activation =
        given.role == Given::Role::kInput ||
        (given.role == Given::Role::kOperand && c.then[given.step].kind().has_operand_per_input);
    if (c.tensors.from_model)
      (is_activation ? activations : weights) += std::ssize(given.In(c.tensors));
  }
  if (c.tensors.from_model && weights + activations == 0)
    return "This case holds the model's tensors.";
  std::string text = weights > 0
                         ? fmt::format("This case still holds {} of the model's weights", weights)
                         : "This case holds none of the model's weights";
  if (activations > 0) text += fmt::format(". It has {} values of its activations", activations);
  return text + (has_scales ? ". Its scales are the model's." : ".");
}

}  // namespace convfuzz

#include "reports/model_view.h"

#include <algorithm>
#include <cmath>

#include "harness/case/given.h"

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
    // The error says the rest of it.
    const size_t said = worst.verdict == Verdict::kAllowed ? worst.reason.find(':')
                        : worst.deviation.outside > 0      ? 0
                                                           : std::string::npos;
    Json run = {
        {"verdict", Name(worst.verdict)},
        {"state", StateOf(worst.verdict)},
        {"is_notable", worst.verdict != Verdict::kPass && worst.verdict != Verdict::kFallback},
        {"on_exact_data", &worst != own},
        {"implementation", own->implementation},
        {"error", &worst == own ? ErrorOf(own->deviation) : ""},
        {"reason", worst.reason.substr(0, said)},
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

std::string OtherKernels(const WholeRun& run, const Results& results) {
  std::vector<std::string> others;
  for (const auto& [name, count] : results.UnreachedKernels(run))
    others.push_back(fmt::format("{} on {}", count, name));
  return fmt::to_string(fmt::join(others, ", "));
}

Json WholeView(const WholeRun& run, const Results& results) {
  constexpr auto kWords = NameList("agrees", "is off, as its convolutions explain",
                                   "is wrong, which its failing convolutions may explain",
                                   "was not compared", "differs", "fails");
  return {{"variant", run.variant},
          {"words", kWords[static_cast<size_t>(run.verdict)]},
          {"reason", run.reason},
          {"is_elsewhere", run.IsWrongElsewhere()},
          {"other_kernels", OtherKernels(run, results)}};
}

std::string MendFor(const std::string& allowance) {
  return allowance.starts_with("int32_overflow")
             ? "int32_overflow is no library's bug: a channel's weights are so small that its bias "
               "fills 32 bits. To mend it, give weight scales a floor (MinimumRealRange in ONNX "
               "Runtime's tool), or quantize per tensor."
             : "narrow_int8 is what the library documents for CPUs without VNNI. To mend it, "
               "quantize with unsigned activations and a reduced range (reduce_range=True in ONNX "
               "Runtime's tool).";
}

Json LayersOn(const BackendResults& backend, const Results& results) {
  std::map<std::string, std::vector<const Row*>> rows;
  std::set<std::string> mends;
  for (const Row& row : results.rows) {
    if (row.backend != backend.name) continue;
    rows[row.layer].push_back(&row);
    if (row.verdict == Verdict::kAllowed) mends.insert(MendFor(row.reason));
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
          {"mends", mends},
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

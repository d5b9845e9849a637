#include "harness/model/whole.h"

#include <algorithm>

#include "harness/format/json_codec.h"
#include "harness/run/exchange.h"
#include "harness/worker/options.h"

namespace convfuzz {
namespace {

// A variant without the options that only describe a layer's place in its model.
std::string ForWholeModel(const std::string& variant, const ModelResults& model) {
  const Options all(variant);
  Options kept;
  for (const auto& [key, value] : all.entries()) {
    if (std::ranges::none_of(model.layers, [&](const ModelLayer& layer) {
          return Options(layer.options).Find(key).has_value();
        }))
      kept.Set(key, value);
  }
  return kept.Text();
}

// Returns the outputs, or says in `run` why there are none.
std::optional<std::string> Execute(const Target& target, const Frame& request, double seconds,
                                   const Limits& limits, WholeRun& run) {
  Process process(target.command, limits);
  Ask(process, {R"({"request":"ping"})"}, kStartSeconds, [](const FrameView&) {});
  process.Send(request);
  Execution execution;
  std::string outputs;
  const bool answered = AwaitReply(process, seconds, execution, [&](const FrameView& frame) {
    if (IsNote(frame)) return false;
    const Json json = ParseJson(frame.header);
    const Field header(json);
    execution.status = header["status"].Named<Status>();
    header.Take("reason", execution.reason, &Field::Text);
    header.Take("implementations", run.implementations,
                [](const Field& names) { return names.List(&Field::Text); });
    outputs = frame.payload;
    return true;
  });
  if (execution.status == Status::kHarnessError) {
    throw HarnessError(
        fmt::format("{}'s worker failed at the whole model: {}", run.backend, execution.reason));
  }
  run.reason = execution.reason;
  run.verdict = execution.status == Status::kInexpressible ? WholeVerdict::kNotCompared
                                                           : WholeVerdict::kFails;
  return answered && execution.ok() ? std::optional(std::move(outputs)) : std::nullopt;
}

void Judge(WholeRun& run, std::optional<std::string> outputs, const Results& results,
           Cutter& cutter) {
  Json errors = Json::object();
  bool is_inexact = false;
  bool has_no_bound = false;  // A layer fails in a way that may spoil anything after it.
  for (const Row& row : results.rows) {
    if (row.backend != run.backend || !row.HasModelTensors() ||
        ForWholeModel(row.variant, *results.model) != run.variant)
      continue;
    errors[row.layer] = row.deviation.RootMeanSquare();
    is_inexact |= row.deviation.outside > 0;
    has_no_bound |= IsFailure(row.verdict) && (outputs || row.verdict != Verdict::kWrongValues);
  }
  if (outputs) std::tie(run.verdict, run.reason) = cutter.Compare(*std::move(outputs), errors);
  if (run.verdict == WholeVerdict::kAgrees && is_inexact) run.verdict = WholeVerdict::kExplained;
  if (run.IsWrongElsewhere() && has_no_bound) run.verdict = WholeVerdict::kMasked;
}

}  // namespace

void RunWholeModel(Campaign& campaign, Cutter& cutter) {
  const auto loads_onnx = [](const Target& target) { return target.description.loads_onnx; };
  if (std::ranges::none_of(campaign.targets(), loads_onnx)) return;
  const Results results = campaign.Snapshot();
  campaign.RunJobs(1, [&](int) {
    std::optional<Frame> request = cutter.WholeRequest();
    for (const Target& target : campaign.targets()) {
      std::set<std::string> done;
      for (const Variant& variant : target.description.variants) {
        WholeRun run{target.name(), ForWholeModel(variant.options, *results.model)};
        if (!loads_onnx(target) || !done.insert(run.variant).second) continue;
        campaign.scoreboard().SetStep("the whole model on " + target.name());
        run.reason = "it is too large to send in one piece";
        if (request) {
          Json header = ParseJson(request->header);
          header["variant"] = variant.options;
          request->header = Dump(header);
          // A compiler takes as long over each layer as it does over a case.
          const double seconds =
              cutter.seconds() + target.description.timeout_seconds * results.model->layers.size();
          Judge(run, Execute(target, *request, seconds, campaign.limits(), run), results, cutter);
        }
        campaign.scoreboard().AddWhole(std::move(run));
      }
    }
  });
}

}  // namespace convfuzz

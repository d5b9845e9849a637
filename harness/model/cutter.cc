#include "harness/model/cutter.h"

#include "harness/format/json_codec.h"
#include "harness/run/exchange.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

constexpr double kSecondsForASmallModel = 30;

}  // namespace

ModelResults LoadLayerList(const std::filesystem::path& folder) {
  return ParseFile(folder / "layers.json", size_t{64} << 20, [](std::string_view text) {
    const Json json = ParseJson(text);
    auto model = Parsed<ModelResults>(Field(json));
    if (model.layers.empty()) throw InputError("it lists no convolution");
    return model;
  });
}

Cutter::Cutter(Command command, ModelSource source, Limits limits)
    : command_(std::move(command)), source_(std::move(source)), limits_(std::move(limits)) {
  if (limits_.timeout_seconds == 0) limits_.timeout_seconds = kSecondsForASmallModel;
  Start();
}

void Cutter::Start() {
  process_ = std::make_unique<Process>(command_, limits_);
  Ask(*process_, {R"({"request":"ping"})"}, kStartSeconds, [](const FrameView&) {});
  seconds_ = kStartSeconds;
  const auto reply = Exchange({{"request", "read"},
                               {"path", source_.path},
                               {"inputs", source_.inputs},
                               {"dims", source_.dims}});
  if (!reply) throw InputError(fmt::format("{}: its reader {}", source_.path, death_));
  seconds_ = limits_.timeout_seconds + ParseJson(reply->header)["seconds"].get<double>();
}

std::optional<Frame> Cutter::Exchange(const Json& request, std::string payload) {
  if (!process_) Start();
  process_->ClearLog();
  process_->Send({Dump(request), std::move(payload)});
  Frame reply;
  Execution execution;
  if (!AwaitReply(*process_, seconds_, execution, [&](const FrameView& frame) {
        reply = {std::string(frame.header), std::string(frame.payload)};
        return !IsNote(frame);
      })) {
    process_.reset();
    death_ = execution.reason;
    return std::nullopt;
  }
  const Json header = ParseJson(reply.header);
  if (header.contains("bad_input")) throw InputError(header["bad_input"].get<std::string>());
  if (header.contains("error")) throw HarnessError(header["error"].get<std::string>());
  return reply;
}

void Cutter::Cut(const std::filesystem::path& folder) {
  Json request = {{"request", "cut"}, {"folder", folder.string()}};
  if (Exchange(request)) return;
  request["failure"] = "ONNX Runtime " + death_;
  if (!Exchange(request)) throw InputError(fmt::format("{}: its reader {}", source_.path, death_));
}

std::optional<Frame> Cutter::WholeRequest() {
  std::optional<Frame> request = Exchange({{"request", "whole"}});
  return request && !request->payload.empty() ? std::move(request) : std::nullopt;
}

std::pair<WholeVerdict, std::string> Cutter::Compare(std::string outputs, const Json& errors) {
  const auto reply = Exchange({{"request", "compare"}, {"errors", errors}}, std::move(outputs));
  if (!reply) return {WholeVerdict::kNotCompared, "unoptimized, ONNX Runtime " + death_};
  const Json json = ParseJson(reply->header);
  const Field header(json);
  return {header["verdict"].Named<WholeVerdict>(), header["reason"].Text()};
}

}  // namespace convfuzz

#include "fuzzers/parsers/parsers.h"

#include <map>

#include "harness/campaign/config.h"
#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"
#include "harness/conform/pins.h"
#include "harness/import/benchdnn.h"
#include "harness/import/onednn_log.h"
#include "harness/import/onnx.h"
#include "harness/system/error.h"
#include "harness/triage/known_issues.h"
#include "harness/wire/replies.h"

namespace convfuzz {
namespace {

// An InputError in here is a fault too.
template <typename Holds>
void Require(Holds holds) noexcept {
  if (!holds()) std::abort();
}

void RequireWritable(const Case& c) {
  Require([&] { return TraitsOf(ParseCase(FormatCase(c))) == TraitsOf(c); });
}

void RequireWritable(const Imported& imported) {
  for (const Layer& layer : imported.layers) {
    if (layer.conv) RequireWritable(*layer.conv);
  }
}

void FeedKnownIssues(std::string_view text) {
  const std::vector<KnownIssue> issues = ParseKnownIssues(text);
  for (const KnownIssue& issue : issues) RequireWritable(issue.facets[0].witness);
  AppendKnownIssues("", issues);
}

void FeedPins(std::string_view text) {
  static const std::array targets = {Target{{}, {"xnnpack"}}};
  static const std::array cases = {NamedCase{"basic/f32/ordinary"}, NamedCase{"own/a b.json"}};
  ParsePins(std::string(text), targets, cases);
}

// The first byte chooses the reader. The header ends at a NUL, and the payload follows.
void FeedProtocol(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view rest = bytes.substr(1);
  const size_t end = std::min(rest.find('\0'), rest.size());
  const FrameView frame{rest.substr(0, end), rest.substr(end)};
  std::array<Execution, 1> executions;
  if (bytes[0] == 'd') ReadDescription(frame);
  if (bytes[0] == 'p') ReadPrepareReply(frame, executions);
  if (bytes[0] == 'r') ReadRunReply(frame, executions[0]);
  if (bytes[0] == 'e') ReadReproducer(frame);
  PeekFrame(bytes);
}

void FeedResults(std::string_view text) {
  const Results results = ParseResults(text);
  Require([&] { return ParseResults(FormatResults(results)).rows.size() == results.rows.size(); });
}

}  // namespace

void FeedParser(std::string_view name, std::string_view bytes) {
  using Text = std::string_view;
  static const std::map<Text, void (*)(Text)> parsers = {
      {"benchdnn", [](Text text) { RequireWritable(ImportBenchdnn(text, {})); }},
      {"case", [](Text text) { RequireWritable(ParseCase(text)); }},
      {"config", [](Text text) { ParseConfig(text); }},
      {"known_issues", FeedKnownIssues},
      {"onednn_log",
       [](Text text) {
         if (IsOnednnLog(text)) RequireWritable(ImportOnednnLog(text, {}));
       }},
      {"onnx", [](Text text) { RequireWritable(ImportOnnx(text, "", {})); }},
      {"pins", FeedPins},
      {"protocol", FeedProtocol},
      {"results", FeedResults},
  };
  try {
    parsers.at(name)(bytes);
  } catch (const InputError&) {
    return;  // The right answer to nearly every input.
  }
}

}  // namespace convfuzz

#include "harness/wire/replies.h"

#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/system/host.h"
#include "harness/wire/requests.h"
#include "harness/wire/spellings.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

struct Note {
  std::optional<Path> path;
  std::optional<std::string> stage;
  std::optional<std::string> memory;

  static constexpr auto Schema() {
    return std::tuple(Key("path", &Note::path), Key("stage", &Note::stage),
                      Key("memory", &Note::memory));
  }
};

void ReadAnswer(const Field& field, Execution& execution, const FrameView& frame) {
  ReadJson(field, execution, ReadingOf(frame));
  for (const std::string& setting : execution.alternatives) Options{setting};
  for (Execution::Run& run : execution.runs) {
    if (run.path == Path{}) run.path = execution.path;
  }
}

bool ReadNote(const FrameView& frame, const Field& header, std::span<Execution> executions) {
  const auto field = header.Find("note");
  if (!field) return false;
  // A note from a batch does not say which case it is about, and a death there is retried singly.
  if (executions.size() != 1) return true;
  Execution& execution = executions[0];
  auto note = Parsed<Note>(*field, ReadingOf(frame));
  if (note.path) execution.path = *std::move(note.path);
  if (note.stage) execution.stage = *std::move(note.stage);
  if (note.memory) {
    execution.status = Status::kMemory;
    execution.reason = "touched memory " + *note.memory;
  }
  return true;
}

}  // namespace

Frame DescribeReply(Description description) {
  description.cpu_features = CpuFeatures();
  description.packed_layout = PackedLayout();
  return FrameOf(description, fmt::format(R"({{"protocol":{})", kProtocolVersion));
}

Description ReadDescription(const FrameView& frame) {
  const Field header = HeaderOf(frame);
  if (header["protocol"].Integer() != kProtocolVersion)
    header["protocol"].Reject(fmt::to_string(kProtocolVersion));
  Description description{.cpu_features = CpuFeatures()};
  ReadJson(header, description, ReadingOf(frame));
  if (!IsPlainName(description.name)) header["name"].Reject("letters, digits, '_', '-' and '.'");
  RequireWithin(header, "batch", 1, 1024);
  if (description.timeout_seconds <= 0) header["timeout_seconds"].Reject("a positive number");
  if (description.variants.empty()) description.variants.emplace_back();
  for (Variant& variant : description.variants) {
    variant.options = Options(variant.options).Text();
    AvoidedBy(variant);  // Rejects an unknown trait.
  }
  return description;
}

Frame PathNote(const Path& path) { return {R"({"note":)" + JsonOf(Note{path}) + '}'}; }

Frame PrepareReply(std::span<const Execution* const> executions) {
  std::vector<Execution> answers;
  for (const Execution* own : executions) {
    // A lone case's note has given its path.
    answers.push_back({.status = own->status,
                       .reason = own->reason,
                       .path = executions.size() > 1 ? own->path : Path{},
                       .numerics = own->numerics,
                       .alternatives = own->alternatives});
  }
  return {R"({"cases":)" + JsonOf(answers) + '}'};
}

Frame RunReply(Execution& execution) {
  for (Execution::Run& run : execution.runs) {
    if (run.path == execution.path) run.path = {};
  }
  return FrameOf(Execution{
      .status = execution.status, .reason = execution.reason, .runs = std::move(execution.runs)});
}

bool ReadPrepareReply(const FrameView& frame, std::span<Execution> executions) {
  const Field header = HeaderOf(frame);
  if (ReadNote(frame, header, executions)) return false;
  const auto answers = header["cases"].List([](const Field& answer) { return answer; });
  if (answers.size() != executions.size()) {
    throw InputError(
        fmt::format("cases has {} answers for {} problems", answers.size(), executions.size()));
  }
  for (size_t i = 0; i < answers.size(); ++i) {
    ReadAnswer(answers[i], executions[i], frame);
    executions[i].runs.clear();
    if (executions[i].ok()) executions[i].stage = "run";
  }
  return true;
}

bool ReadRunReply(const FrameView& frame, Execution& execution) {
  const Field header = HeaderOf(frame);
  if (ReadNote(frame, header, {&execution, 1})) return false;
  // What `prepare` refused stays refused.
  if (execution.ok()) ReadAnswer(header, execution, frame);
  return true;
}

bool IsNote(const FrameView& frame) { return ReadNote(frame, HeaderOf(frame), {}); }

Frame ExportReply(const std::optional<Reproducer>& reproducer) {
  return reproducer ? FrameOf(*reproducer) : Frame{"{}"};
}

std::optional<Reproducer> ReadReproducer(const FrameView& frame) {
  const Field header = HeaderOf(frame);
  if (!header.Find("files")) return std::nullopt;
  return Parsed<Reproducer>(header, ReadingOf(frame));
}

}  // namespace convfuzz

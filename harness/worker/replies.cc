#include "harness/worker/replies.h"

#include "harness/case/error.h"
#include "harness/case/files.h"
#include "harness/case/traits.h"
#include "harness/worker/host.h"
#include "harness/worker/packed.h"
#include "harness/worker/selection.h"
#include "harness/worker/tensor_wire.h"

namespace convfuzz {
namespace {

// Enough for a Python traceback.
constexpr size_t kMaxText = 8192;

std::string Text(const Field& field) { return field.Text().substr(0, kMaxText); }

std::vector<std::string> Texts(const Field& field) { return field.List(Text); }

template <int kMin, int kMax>
int Bounded(const Field& field) {
  if (field.Integer() < kMin || field.Integer() > kMax) {
    field.Reject(fmt::format("an integer from {} to {}", kMin, kMax));
  }
  return static_cast<int>(field.Integer());
}

Json ToJson(const Numerics& numerics) {
  return {{"accumulator", numerics.accumulator ? Json(Name(*numerics.accumulator)) : Json()},
          {"rounds_either_way", numerics.rounds_either_way},
          {"winograd_growth", numerics.winograd_growth},
          {"requantization_bits", numerics.requantization_bits},
          {"rounds_twice", numerics.rounds_twice},
          {"narrow_int8", numerics.narrow_int8},
          {"halves_weights", numerics.halves_weights ? Json(*numerics.halves_weights) : Json()},
          {"counts_from_lowest", numerics.counts_from_lowest},
          {"dynamic_levels", numerics.dynamic_levels},
          {"deterministic", numerics.deterministic},
          {"source", numerics.source}};
}

Numerics ReadNumerics(const Field& field) {
  Numerics numerics;
  field.Take("accumulator", numerics.accumulator, &Field::Named<DType>);
  if (numerics.accumulator && IsQuantized(*numerics.accumulator)) {
    field["accumulator"].Reject("a float type");
  }
  field.Take("rounds_either_way", numerics.rounds_either_way, &Field::Bool);
  field.Take("winograd_growth", numerics.winograd_growth, &Field::Number);
  field.Take("requantization_bits", numerics.requantization_bits, Bounded<8, 64>);
  field.Take("rounds_twice", numerics.rounds_twice, &Field::Bool);
  field.Take("narrow_int8", numerics.narrow_int8, &Field::Bool);
  field.Take("halves_weights", numerics.halves_weights, &Field::Bool);
  field.Take("counts_from_lowest", numerics.counts_from_lowest, &Field::Bool);
  field.Take("dynamic_levels", numerics.dynamic_levels, Bounded<15, 65535>);
  field.Take("deterministic", numerics.deterministic, &Field::Bool);
  field.Take("source", numerics.source, Text);
  return numerics;
}

Variant ReadVariant(const Field& field) {
  Variant variant;
  field.Take("options", variant.options, Text);
  field.Take("process", variant.process, Text);
  field.Take("numerics", variant.numerics, ReadNumerics);
  field.Take("avoid", variant.avoid, [](const Field& patterns) { return patterns.List(Texts); });
  field.Take("lowering_only", variant.lowering_only, &Field::Bool);
  variant.options = Options(variant.options).Text();
  AvoidedBy(variant);  // Rejects an unknown trait.
  return variant;
}

std::string ToText(const Path& path) {
  return R"({"name":)" + Quoted(path.name) + R"(,"family":)" + Quoted(path.family) + '}';
}

Path ReadPath(const Field& field) {
  const std::string name = Text(field["name"]);
  Path path{name, name};
  field.Take("family", path.family, Text);
  return path;
}

Grid ReadGrid(const Field& field) {
  Grid grid{ReadQuantization(field), field["min"].Number(), field["max"].Number()};
  if (grid.quantization.scales.empty() || grid.min >= grid.max) {
    field.Reject("scales, and a min below its max");
  }
  return grid;
}

ChosenQuantization ReadChosen(const Field& field) {
  ChosenQuantization chosen;
  field.Take("input", chosen.input, ReadGrid);
  field.Take("weight", chosen.weight, ReadGrid);
  field.Take("output", chosen.output, ReadGrid);
  field.Take("steps", chosen.steps, [](const Field& steps) {
    return steps.List([](const Field& item) {
      ChosenQuantization::AtStep step;
      item.Take("input", step.input, ReadGrid);
      item.Take("operand", step.operand, ReadGrid);
      return step;
    });
  });
  return chosen;
}

// Leaves the object open.
void WriteAnswer(Frame& frame, const Execution& execution) {
  frame.header += R"({"status":)" + Quoted(Name(execution.status));
  if (!execution.ok()) frame.header += R"(,"reason":)" + Quoted(execution.reason);
}

void ReadAnswer(const Field& field, Execution& execution) {
  execution.status = field["status"].Named<Status>();
  field.Take("reason", execution.reason, Text);
  field.Take("stage", execution.stage, Text);
  field.Take("path", execution.path, ReadPath);
  field.Take("delegated", execution.delegated, &Field::Bool);
  field.Take("numerics", execution.numerics, ReadNumerics);
  field.Take("quantization", execution.quantization, ReadChosen);
  field.Take("alternatives", execution.alternatives, Texts);
  for (const std::string& setting : execution.alternatives) Options{setting};
}

bool ReadNote(const Field& header, std::span<Execution> executions) {
  const auto note = header.Find("note");
  if (!note) return false;
  // A note from a batch does not say which case it is about, and a death there is retried singly.
  if (executions.size() != 1) return true;
  Execution& execution = executions[0];
  note->Take("path", execution.path, ReadPath);
  note->Take("stage", execution.stage, Text);
  if (const auto place = note->Find("memory")) {
    execution.status = Status::kMemory;
    execution.reason = "touched memory " + Text(*place);
  }
  return true;
}

}  // namespace

Frame DescribeReply(const Description& description) {
  Json variants = Json::array();
  for (const Variant& variant : description.variants) {
    variants.push_back({{"options", variant.options},
                        {"process", variant.process},
                        {"numerics", ToJson(variant.numerics)},
                        {"avoid", variant.avoid},
                        {"lowering_only", variant.lowering_only}});
  }
  return {Dump({{"protocol", kProtocolVersion},
                {"name", description.name},
                {"version", description.version},
                {"device", description.device},
                {"cpu_features", CpuFeatures()},
                {"unavailable", description.unavailable},
                {"variants", variants},
                {"settings", description.settings},
                {"batch", description.batch},
                {"timeout_seconds", description.timeout_seconds},
                {"packed_layout", kPackedLayout}})};
}

Description ReadDescription(const FrameView& frame) {
  const Field header(ParseHeader(frame));
  Bounded<kProtocolVersion, kProtocolVersion>(header["protocol"]);
  Description description{header["name"].Text(), Text(header["version"])};
  if (!IsPlainName(description.name)) header["name"].Reject("letters, digits, '_', '-' and '.'");
  header.Take("device", description.device, Text);
  const auto features = header.Find("cpu_features");
  description.cpu_features = features ? Text(*features) : CpuFeatures();
  header.Take("unavailable", description.unavailable, Text);
  header.Take("variants", description.variants,
              [](const Field& variants) { return variants.List(ReadVariant); });
  header.Take("settings", description.settings, Texts);
  header.Take("batch", description.batch, Bounded<1, 1024>);
  header.Take("timeout_seconds", description.timeout_seconds, &Field::Number);
  if (description.timeout_seconds <= 0) header["timeout_seconds"].Reject("a positive number");
  const auto layout = header.Find("packed_layout");
  description.reads_packed = layout && layout->Integer() == kPackedLayout;
  if (description.variants.empty()) description.variants.emplace_back();
  return description;
}

Frame PathNote(const Path& path) { return {R"({"note":{"path":)" + ToText(path) + "}}"}; }

Frame PrepareReply(std::span<const Execution* const> executions) {
  Frame frame{R"({"cases":)"};
  WriteList(frame, executions, [&](Frame& out, const Execution* execution) {
    WriteAnswer(out, *execution);
    // A lone case's note has given its path.
    if (executions.size() > 1) out.header += R"(,"path":)" + ToText(execution->path);
    if (execution->numerics) out.header += R"(,"numerics":)" + Dump(ToJson(*execution->numerics));
    if (!execution->alternatives.empty()) {
      out.header += R"(,"alternatives":)" + Dump(execution->alternatives);
    }
    out.header += '}';
  });
  frame.header += '}';
  return frame;
}

Frame RunReply(const Execution& execution) {
  Frame frame;
  WriteAnswer(frame, execution);
  frame.header += R"(,"runs":)";
  WriteList(frame, execution.runs, [&](Frame& out, const Execution::Run& run) {
    out.header += R"({"outputs":)";
    WriteTensors(out, run.outputs);
    if (run.path != execution.path) out.header += R"(,"path":)" + ToText(run.path);
    out.header += '}';
  });
  frame.header += '}';
  return frame;
}

bool ReadPrepareReply(const FrameView& frame, std::span<Execution> executions) {
  const Field header(ParseHeader(frame));
  if (ReadNote(header, executions)) return false;
  const auto answers = header["cases"].List([](const Field& answer) { return answer; });
  if (answers.size() != executions.size()) {
    throw InputError(
        fmt::format("cases has {} answers for {} problems", answers.size(), executions.size()));
  }
  for (size_t i = 0; i < answers.size(); ++i) {
    ReadAnswer(answers[i], executions[i]);
    if (executions[i].ok()) executions[i].stage = "run";
  }
  return true;
}

bool ReadRunReply(const FrameView& frame, Execution& execution) {
  const Field header(ParseHeader(frame));
  if (ReadNote(header, {&execution, 1})) return false;
  // What `prepare` refused stays refused.
  if (!execution.ok()) return true;
  ReadAnswer(header, execution);
  header.Take("runs", execution.runs, [&](const Field& runs) {
    return runs.List([&](const Field& item) {
      Execution::Run run{ReadTensors(item["outputs"], frame), execution.path};
      item.Take("path", run.path, ReadPath);
      return run;
    });
  });
  return true;
}

bool IsNote(const FrameView& frame) { return ReadNote(Field(ParseHeader(frame)), {}); }

Frame ExportReply(const std::optional<Reproducer>& reproducer) {
  Frame frame{"{}"};
  if (!reproducer) return frame;
  Json files = Json::array();
  for (const auto& [name, content] : reproducer->files) {
    files.push_back({{"name", name},
                     {"offset", frame.Attach(std::as_bytes(std::span(content)))},
                     {"size", content.size()}});
  }
  frame.header =
      Dump({{"files", files}, {"command", reproducer->command}, {"notes", reproducer->notes}});
  return frame;
}

std::optional<Reproducer> ReadReproducer(const FrameView& frame) {
  const Field header(ParseHeader(frame));
  const auto files = header.Find("files");
  if (!files) return std::nullopt;
  Reproducer reproducer{files->List([&](const Field& file) {
    if (!IsPlainName(file["name"].Text())) file["name"].Reject("a plain file name");
    return ExportedFile{file["name"].Text(),
                        std::string(frame.Bytes(file["offset"].Integer(), file["size"].Integer()))};
  })};
  header.Take("command", reproducer.command, Text);
  header.Take("notes", reproducer.notes, Text);
  return reproducer;
}

}  // namespace convfuzz

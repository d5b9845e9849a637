#include "harness/worker/requests.h"

#include <algorithm>
#include <cstring>

#include "harness/case/case_file.h"
#include "harness/case/traits.h"
#include "harness/worker/packed.h"
#include "harness/worker/tensor_wire.h"

namespace convfuzz {
namespace {

void WriteGeometry(Frame& frame, const Geometry& conv) {
  frame.header += fmt::format(R"({{"in_channels":{},"out_channels":{},"groups":{},"axes":)",
                              conv.in_channels, conv.out_channels, conv.groups);
  WriteList(frame, conv.axes, [](Frame& out, const Axis& a) {
    out.header += fmt::format("[{},{},{},{},{},{},{},{}]", a.input, a.kernel, a.stride, a.dilation,
                              a.pad_begin, a.pad_end, a.output_padding, a.output);
  });
  frame.header += '}';
}

Geometry ReadGeometry(const Field& field, bool transposed, int64_t batch) {
  return {transposed,
          batch,
          field["in_channels"].Integer(),
          field["out_channels"].Integer(),
          field["groups"].Integer(),
          field["axes"].List([](const Field& item) {
            const Dims n = item.List(&Field::Integer);
            if (n.size() < 8) item.Reject("eight integers");
            return Axis{n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]};
          })};
}

void WriteProblem(Frame& frame, const Problem& problem) {
  // One output channel has one scale either way, so the seed's choice has to be spelled out.
  Case spelled = problem.spelled;
  if (ResolveZeroPoints(spelled).per_channel) spelled.quantization.per_channel = true;
  // It only chose the tensors, and a worker whose reader is strict may not know it.
  spelled.data.reach_bounds = false;
  frame.header += R"({"case":)" + FormatCase(spelled) + R"(,"traits":)";
  WriteList(frame, TraitNames(TraitsOf(spelled)),
            [](Frame& out, const std::string& name) { out.header += Quoted(name); });
  frame.header += R"(,"graphs":)";
  WriteList(frame, problem.graphs, [](Frame& out, const Graph& graph) {
    out.header += R"({"conv":)";
    WriteGeometry(out, graph.conv);
    if (!graph.later_convs.empty()) {
      out.header += R"(,"later_convs":)";
      WriteList(out, graph.later_convs, WriteGeometry);
    }
    out.header += '}';
  });
  frame.header += R"(,"inputs":)";
  WriteTensors(frame, problem.inputs);
  frame.header += R"(,"weight":)";
  WriteTensor(frame, problem.weight);
  if (problem.bias) {
    frame.header += R"(,"bias":)";
    WriteTensor(frame, *problem.bias);
  }
  frame.header += R"(,"operands":)";
  WriteList(frame, problem.operands, WriteTensors);
  frame.header += R"(,"output":{"dtype":)" + Quoted(Name(problem.spelled.OutputType()));
  WriteQuantization(frame, problem.output_quantization);
  frame.header += "}}";
}

Problem ReadProblem(const Field& field, const FrameView& frame) {
  Problem problem{CaseFromJson(field["case"].json())};
  const Case& c = problem.spelled;
  size_t input = 0;
  problem.graphs = field["graphs"].List([&](const Field& item) {
    const Dims& shape = c.inputs.at(input++);
    Graph graph{shape, ReadGeometry(item["conv"], c.transposed(), shape[0])};
    if (const auto later = item.Find("later_convs")) {
      graph.later_convs =
          later->List([&](const Field& conv) { return ReadGeometry(conv, false, shape[0]); });
    }
    return graph;
  });
  problem.inputs = ReadTensors(field["inputs"], frame);
  problem.weight = ReadTensor(field["weight"], frame);
  if (const auto bias = field.Find("bias")) problem.bias = ReadTensor(*bias, frame);
  problem.operands =
      field["operands"].List([&](const Field& item) { return ReadTensors(item, frame); });
  problem.output_quantization = ReadQuantization(field["output"]);
  return problem;
}

void WriteExpected(Frame& frame, const ExpectedTensor& tensor) {
  const auto attach = [&](const std::vector<double>& bound) {
    return frame.Attach(std::as_bytes(std::span(bound.empty() ? tensor.values : bound)));
  };
  frame.header += Dump({{"dtype", Name(tensor.type)},
                        {"shape", tensor.shape},
                        {"values", attach(tensor.values)},
                        {"low", attach(tensor.low)},
                        {"high", attach(tensor.high)}});
}

ExpectedTensor ReadExpected(const Field& field, const FrameView& frame) {
  ExpectedTensor tensor{field["dtype"].Named<DType>(), field["shape"].List(&Field::Integer)};
  const auto read = [&](std::string_view key) {
    const std::string_view bytes =
        frame.Bytes(field[key].Integer(), Elements({Elements(tensor.shape), sizeof(double)}));
    std::vector<double> values(bytes.size() / sizeof(double));
    std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
    return values;
  };
  tensor.values = read("values");
  if (read("low") != read("high")) {
    tensor.low = read("low");
    tensor.high = read("high");
  }
  return tensor;
}

}  // namespace

Frame PingRequest() {
  static const std::string header =
      Dump({{"request", "ping"}, {"traits", TraitNames(~TraitSet())}});
  return {header};
}

Frame DescribeRequest(std::string_view options) {
  return {R"({"request":"describe","options":)" + Quoted(options) + "}"};
}

Frame PrepareRequest(std::string_view variant, std::span<const Task> tasks, bool packed) {
  Frame frame;
  frame.header.reserve(1024);
  frame.header += R"({"request":"prepare","variant":)" + Quoted(variant);
  if (packed) {
    frame.header += R"(,"packed":true)";
    frame.payload.reserve(4096);
    for (const Task& task : tasks) AppendPacked(*task.problem, frame.payload);
  } else {
    frame.header += R"(,"cases":)";
    WriteList(frame, tasks, [](Frame& out, const Task& task) { WriteProblem(out, *task.problem); });
  }
  if (std::ranges::any_of(tasks, &Task::list_alternatives)) {
    frame.header += R"(,"alternatives":true)";
  }
  frame.header += '}';
  return frame;
}

Frame RunRequest(size_t index, std::span<const size_t> inputs) {
  return {
      fmt::format(R"({{"request":"run","case":{},"inputs":[{}]}})", index, fmt::join(inputs, ","))};
}

Frame ExportRequest(std::string_view variant, const Problem& problem, const Expectation& expected) {
  Frame frame{R"({"request":"export","variant":)" + Quoted(variant) + R"(,"case":)"};
  WriteProblem(frame, problem);
  frame.header += R"(,"expected":)";
  WriteList(frame, expected,
            [](Frame& out, const auto& outputs) { WriteList(out, outputs, WriteExpected); });
  frame.header += '}';
  return frame;
}

Request ReadRequest(const FrameView& frame) {
  const Field header(ParseHeader(frame));
  Request request{header["request"].Text()};
  if (request.kind == "describe") {
    request.options = header["options"].Text();
  } else if (request.kind == "prepare") {
    request.options = header["variant"].Text();
    request.problems =
        header.Find("packed")
            ? Unpack(frame.payload)
            : header["cases"].List([&](const Field& item) { return ReadProblem(item, frame); });
    const auto alternatives = header.Find("alternatives");
    request.list_alternatives = alternatives && alternatives->Bool();
  } else if (request.kind == "run") {
    request.index = header["case"].Integer();
    request.inputs =
        header["inputs"].List([](const Field& item) -> size_t { return item.Integer(); });
  } else if (request.kind == "export") {
    request.options = header["variant"].Text();
    request.problems.push_back(ReadProblem(header["case"], frame));
    request.expected = header["expected"].List([&](const Field& outputs) {
      return outputs.List([&](const Field& item) { return ReadExpected(item, frame); });
    });
  }
  return request;
}

}  // namespace convfuzz

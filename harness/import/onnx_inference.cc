#include "harness/import/onnx_inference.h"

#include <onnx/shape_inference/implementation.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/import/layer.h"
#include "harness/import/onnx_schemas.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

// Never returns. Writes a graph that has only the inferred types, and any error as its doc_string.
[[noreturn]] void InferInChild(onnx::ModelProto& model, int descriptor) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(60);
  onnx::GraphProto inferred;
  try {
    HideWhatTheSchemasMisread(model);
    const onnx::ShapeInferenceOptions lenient(/*check_type=*/false, /*error_mode=*/0,
                                              /*enable_data_propagation=*/true);
    onnx::shape_inference::InferShapes(model, &CorrectedSchemas(), lenient);
  } catch (const std::exception& error) {
    inferred.set_doc_string(Excerpt(error.what()));
  }
  *inferred.mutable_value_info() = model.graph().value_info();
  *inferred.mutable_output() = model.graph().output();
  _exit(inferred.SerializeToFileDescriptor(descriptor) ? 0 : 1);
}

// ONNX's inference trusts its model, and dies on such things as a stride of 0, so a child runs it.
onnx::GraphProto InferApart(onnx::ModelProto& model) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw HarnessError("cannot make a pipe for shape inference");
  const pid_t child = fork();
  if (child == 0) InferInChild(model, ends[1]);
  close(ends[1]);
  onnx::GraphProto inferred;
  const bool parsed = inferred.ParseFromFileDescriptor(ends[0]);
  close(ends[0]);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    throw HarnessError("cannot start a process for shape inference");
  }
  if (!parsed || status != 0) {
    inferred.Clear();
    *inferred.mutable_value_info() = model.graph().value_info();
    *inferred.mutable_output() = model.graph().output();
    inferred.set_doc_string("it crashed or hung on this model");
  }
  return inferred;
}

}  // namespace

onnx::GraphProto InferShapes(onnx::ModelProto& model, std::vector<std::string>& notes) {
  onnx::GraphProto recorded = InferApart(model);
  if (!recorded.has_doc_string()) return recorded;
  // Records go stale, as when an input is resized after the export.
  model.mutable_graph()->clear_value_info();
  for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) output.clear_type();
  onnx::GraphProto afresh = InferApart(model);
  if (afresh.has_doc_string()) {
    notes.push_back("ONNX's shape inference stopped early: " + recorded.doc_string());
    return recorded;
  }
  notes.push_back("ignored the shapes that the model records, which its operators contradict: " +
                  recorded.doc_string());
  return afresh;
}

}  // namespace convfuzz

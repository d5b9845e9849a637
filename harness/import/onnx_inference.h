// Runs ONNX's shape inference, in a process of its own.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace convfuzz {

// A graph that has only `value_info` and `output`: what the model records, with what is inferred.
// Records that the model's operators contradict are all dropped, from `model` too.
onnx::GraphProto InferShapes(onnx::ModelProto& model, std::vector<std::string>& notes);

}  // namespace convfuzz

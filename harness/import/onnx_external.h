// A model's external data. Zero points, and the operands that decide shapes, may lie there.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <string>

namespace convfuzz {

// Moves each small external scalar or vector into the graph. Opens only plain files inside
// `folder`, and none if that is empty. Returns, by tensor, why one stayed outside.
std::map<std::string, std::string> LoadSmallExternalTensors(onnx::GraphProto& graph,
                                                            const std::filesystem::path& folder);

}  // namespace convfuzz

// Lowers a problem to a shader and the contents of its bindings, with no device. The operator and
// the exported program both follow this one plan.
#pragma once

#include <vector>

#include "backends/vulkan/dispatch.h"
#include "backends/vulkan/shader.h"
#include "harness/worker/backend.h"

namespace convfuzz::vulkan {

enum class Storage : uint8_t { kBuffer, kTexture };
constexpr auto NamesOf(Storage) { return NameList("buffer", "texture"); }

struct Binding {
  const char* name;
  Tensor tensor;  // An output has no bytes.
  Dims strides;
  gpu::Texture texture;
};

// The run of one input.
struct Dispatch {
  Binding input;
  Binding residual;
  Binding output;
  std::vector<int32_t> push_constants;
  int64_t invocations = 0;
};

struct Plan {
  Storage storage;
  const Shader* shader;
  std::vector<Binding> constants;  // The last three bindings, uploaded once.
  std::vector<Dispatch> dispatches;
  int64_t loop_iterations = 0;  // The most that one invocation makes, loop exits included.
};

Answer<Plan> Lower(const Problem& problem, Storage storage);

// The trait patterns that Lower refuses.
std::vector<std::vector<std::string>> UnsupportedTraits(Storage storage);

}  // namespace convfuzz::vulkan

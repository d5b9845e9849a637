// The SPIR-V modules that the build compiles from shaders/.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace convfuzz::vulkan {

struct Shader {
  std::string_view name;   // Storage, then input, weight and output type: "buffer_f16_f16_f32".
  std::string_view flags;  // What glslc was given.
  std::vector<uint32_t> spirv;
};

// Null if there is no such module.
const Shader* FindShader(std::string_view name);

}  // namespace convfuzz::vulkan

#include "backends/vulkan/shader.h"

#include <algorithm>

namespace convfuzz::vulkan {

const Shader* FindShader(std::string_view name) {
  static const std::vector<Shader> shaders = {
#include "shader_table.inc"
  };
  const auto found = std::ranges::find(shaders, name, &Shader::name);
  return found == shaders.end() ? nullptr : &*found;
}

}  // namespace convfuzz::vulkan

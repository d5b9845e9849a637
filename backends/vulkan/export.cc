#include "backends/vulkan/export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backends/reproducer/program.h"

namespace convfuzz {

extern const std::string_view kVulkanDeviceHeader, kVulkanDeviceSource, kVulkanDispatchHeader,
    kVulkanDispatchSource, kVulkanExportSupport, kVulkanConvShader, kVulkanBufferShader,
    kVulkanTextureShader;

namespace vulkan {
namespace {

// Octal escapes keep any text inside the literal.
std::string StringLiteral(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    literal += std::isalnum(letter) || letter == ' ' ? std::string(1, letter)
                                                     : fmt::format("\\{:03o}", letter);
  }
  return literal + '"';
}

void Upload(Program& program, const Binding& binding) {
  const gpu::Texture& t = binding.texture;
  const std::string texture =
      t.format == VK_FORMAT_UNDEFINED
          ? ""
          : fmt::format(
                ",\n    {{VkFormat({}), /*element_bytes=*/{}, /*channels=*/{}, "
                "/*columns=*/{}, /*rows=*/{}}}",
                static_cast<int>(t.format), t.element_bytes, t.channels, t.columns, t.rows);
  program.Add(fmt::format("OnDevice device_{0}(device, {0}{1});", binding.name, texture));
}

void AddDispatches(Program& program, const Plan& plan, std::string_view device) {
  const bool textures = plan.storage == Storage::kTexture;
  program.Add("try {");
  program.Add(fmt::format("gpu::Device device({}, /*validate=*/false);", StringLiteral(device)));
  program.Add(
      fmt::format("gpu::Kernel kernel(device, LoadShader(), /*on_textures=*/{});", textures));
  for (const Binding& constant : plan.constants) {
    program.Input(constant.name, constant.tensor, constant.strides, {});
    Upload(program, constant);
  }
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const Dispatch& run = plan.dispatches[i];
    const Binding& output = run.output;
    program.Add("{");
    program.Input(run.input.name, run.input.tensor, run.input.strides, {});
    program.Input(run.residual.name, run.residual.tensor, run.residual.strides, {});
    program.Output(output.name, output.tensor.type, output.tensor.shape, output.strides, {});
    program.Add("{");
    for (const Binding* binding : {&run.input, &run.residual, &output}) Upload(program, *binding);
    program.Add(
        fmt::format("kernel.Run({{&device_input, &device_residual, &device_output,\n"
                    "            &device_weights, &device_integers, &device_steps}},\n"
                    "           /*push_constants=*/{{{}}},\n"
                    "           /*invocations=*/{});\n}}",
                    fmt::join(run.push_constants, ", "), run.invocations));
    program.ExpectAll(i, {std::string(output.name)});
    program.Add("}");
  }
  program.Add(
      "} catch (const gpu::Error& error) {\n"
      "if (error.IsOutOfMemory()) Declined(error.what());\n"
      "Fail(error.what());\n}");
}

}  // namespace

std::optional<Reproducer> ExportPlan(const Problem& problem, const Planner& plan_of,
                                     const Expectation& expected, std::string_view device,
                                     std::string_view library) {
  Program program(problem);
  std::optional<Plan> last;  // The parts differ only in their inputs, and so share a shader.
  const auto write = [&](const Problem& part) {
    Answer<Plan> own = plan_of(part);
    if (!own) return false;
    AddDispatches(program, last.emplace(*std::move(own)), device);
    return true;
  };
  if (!program.Write(expected, write) || !last) return std::nullopt;
  const Plan& plan = *last;
  Reproducer reproducer = std::move(program).Finish({.library = std::string(library),
                                                     .includes = "#include \"dispatch.h\"",
                                                     .definitions = kVulkanExportSupport,
                                                     .flags = "device.cc dispatch.cc -lvulkan"});
  const std::vector<uint32_t>& spirv = plan.shader->spirv;
  const std::string source = fmt::format("{}.comp", Name(plan.storage));
  const std::pair<std::string_view, std::string_view> files[] = {
      {"device.h", kVulkanDeviceHeader},
      {"device.cc", kVulkanDeviceSource},
      {"dispatch.h", kVulkanDispatchHeader},
      {"dispatch.cc", kVulkanDispatchSource},
      {"conv.glsl", kVulkanConvShader},
      {source, plan.storage == Storage::kTexture ? kVulkanTextureShader : kVulkanBufferShader},
      {"shader.spv",
       {reinterpret_cast<const char*>(spirv.data()), spirv.size() * sizeof spirv[0]}}};
  for (const auto& [name, content] : files) {
    reproducer.files.push_back({std::string(name), std::string(content)});
  }
  reproducer.notes = fmt::format(
      "`shader.spv` is the module that ran. To rebuild it:\n\n```\nglslc {} {} -o "
      "shader.spv\n```\n",
      plan.shader->flags, source);
  return reproducer;
}

}  // namespace vulkan
}  // namespace convfuzz

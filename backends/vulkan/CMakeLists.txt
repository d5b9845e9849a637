find_package(Vulkan QUIET)
if(NOT Vulkan_FOUND OR NOT Vulkan_GLSLC_EXECUTABLE)
  message(STATUS "Leaving out the vulkan backend: install libvulkan-dev and glslc")
  return()
endif()

# One module for each storage and each combination of input, weight and output types.
set(type_combinations
    f32_f32_f32 f16_f16_f16 f16_f16_f32
    qint8_qint8_qint8 qint8_qint8_f32 qint8_qint8_int32
    quint8_qint8_quint8 quint8_qint8_f32 quint8_qint8_int32 quint8_quint8_quint8)
set(sources "${CMAKE_CURRENT_SOURCE_DIR}/shaders")
set(table "")
set(modules "")
foreach(storage buffer texture)
  foreach(types IN LISTS type_combinations)
    string(REGEX REPLACE "(.+)_(.+)_(.+)"
                         "-DINPUT=\\1;-DINPUT_\\1;-DWEIGHT=\\2;-DOUTPUT=\\3;-DOUTPUT_\\3" flags ${types})
    list(APPEND flags --target-env=vulkan1.1)
    set(name ${storage}_${types})
    add_custom_command(
      OUTPUT ${name}.inc
      COMMAND "${Vulkan_GLSLC_EXECUTABLE}" ${flags} -mfmt=c "${sources}/${storage}.comp" -o
              ${name}.inc
      DEPENDS "${sources}/${storage}.comp" "${sources}/conv.glsl"
      VERBATIM)
    list(APPEND modules ${name}.inc)
    list(JOIN flags " " flags)
    string(APPEND table "{\"${name}\", \"${flags}\",\n#include \"${name}.inc\"\n},\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT shader_table.inc CONTENT "${table}")

convfuzz_backend(vulkan FACTORY MakeVulkanBackend
  SOURCES device.cc device_limits.cc dispatch.cc export.cc plan.cc shader.cc vulkan_backend.cc
          ${modules}
  LINKS convfuzz_reproducer Vulkan::Vulkan)
target_include_directories(convfuzz_vulkan PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
convfuzz_embed(convfuzz_vulkan kVulkanDeviceHeader device.h)
convfuzz_embed(convfuzz_vulkan kVulkanDeviceSource device.cc)
convfuzz_embed(convfuzz_vulkan kVulkanDispatchHeader dispatch.h)
convfuzz_embed(convfuzz_vulkan kVulkanDispatchSource dispatch.cc)
convfuzz_embed(convfuzz_vulkan kVulkanExportSupport export_support.inc)
convfuzz_embed(convfuzz_vulkan kVulkanConvShader shaders/conv.glsl)
convfuzz_embed(convfuzz_vulkan kVulkanBufferShader shaders/buffer.comp)
convfuzz_embed(convfuzz_vulkan kVulkanTextureShader shaders/texture.comp)

if(CONVFUZZ_TESTS AND NOT CONVFUZZ_LIBFUZZER)
  convfuzz_test(vulkan SOURCES vulkan_test.cc LINKS convfuzz_backend_checks)
  add_dependencies(vulkan_test convfuzz-worker-vulkan)
endif()

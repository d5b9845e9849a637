# Without a fuzzing engine it is only listed, for clang-tidy and editors.
convfuzz_library(parsers SOURCES parsers.cc LINKS convfuzz_conform convfuzz_import)
set_target_properties(convfuzz_parsers PROPERTIES EXCLUDE_FROM_ALL ON)
if(NOT CONVFUZZ_FUZZING_ENGINE)
  return()
endif()

add_custom_target(parser_targets)
foreach(name benchdnn case config known_issues onednn_log onnx pins protocol results)
  add_executable(convfuzz-parse-${name} main.cc)
  target_compile_definitions(convfuzz-parse-${name} PRIVATE CONVFUZZ_PARSER="${name}")
  target_link_libraries(convfuzz-parse-${name} PRIVATE ${CONVFUZZ_FUZZING_ENGINE} convfuzz_parsers)
  add_dependencies(parser_targets convfuzz-parse-${name})
endforeach()

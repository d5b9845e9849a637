convfuzz_library(
  libfuzzer
  SOURCES hooks.cc known_filter.cc places.cc
  LINKS convfuzz_triage)
if(NOT CONVFUZZ_LIBFUZZER)
  return()
endif()

set(engine -fsanitize=fuzzer,address,undefined)
if(CONVFUZZ_FUZZING_ENGINE)
  set(engine ${CONVFUZZ_FUZZING_ENGINE})
endif()

add_custom_target(libfuzzer_targets)

# libfuzzer_target(NAME backend...) defines convfuzz-fuzz-NAME.
function(libfuzzer_target name)
  set(program convfuzz-fuzz-${name})
  add_executable(${program} "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
  foreach(backend IN LISTS ARGN)
    get_target_property(factory convfuzz_${backend} CONVFUZZ_FACTORY)
    string(APPEND declarations "std::unique_ptr<Backend> ${factory}();\n")
    string(APPEND entries "{\"${backend}\", ${factory}}, ")
    target_link_libraries(${program} PRIVATE convfuzz_${backend})
  endforeach()
  configure_file(linked_backends.cc.in ${name}.cc @ONLY)
  target_link_libraries(${program} PRIVATE ${engine} convfuzz_libfuzzer)
  add_dependencies(libfuzzer_targets ${program})
endfunction()

get_property(backends GLOBAL PROPERTY CONVFUZZ_BACKENDS)
foreach(backend IN LISTS backends)
  libfuzzer_target(${backend} ${backend})
endforeach()
list(REMOVE_ITEM backends planted)
if(backends)
  libfuzzer_target(all ${backends})
endif()

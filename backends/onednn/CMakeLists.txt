set(CONVFUZZ_ONEDNN_ROOT "" CACHE PATH "The prefix of your own oneDNN, such as an instrumented one")
set(CONVFUZZ_ONEDNN3_ROOT "" CACHE PATH "The prefix of a second oneDNN, to build as onednn3")

# What needs no oneDNN header is compiled once for both versions.
convfuzz_library(onednn_plan
                 SOURCES argument.cc benchdnn.cc export.cc numerics.cc operation.cc plan.cc
                         training.cc variants.cc weights.cc
                 LINKS convfuzz_reproducer)
convfuzz_embed(convfuzz_onednn_plan kOneDnnDefinitions definitions.cc.mustache)

# oneDNN's own CMake package is not used: Debian's demands OpenCL's development files.
function(onednn_backend name prefix)
  if(prefix)
    find_library(library dnnl PATHS "${prefix}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  else()
    find_library(library dnnl NO_CACHE)
  endif()
  if(NOT library)
    message(STATUS "Leaving out the onednn backend: install libdnnl-dev")
    return()
  endif()
  # Linking by path puts that folder on the run path, and with it the prefix's own libstdc++.
  convfuzz_backend(${name} FACTORY MakeOneDnnBackend
                   SOURCES buffer.cc convolution.cc descriptors.cc dispatch.cc onednn_backend.cc
                   LINKS convfuzz_onednn_plan "${library}" -l:libgomp.so.1)
  target_compile_definitions(convfuzz_${name} PRIVATE CONVFUZZ_ONEDNN_NAME="${name}"
                                                      CONVFUZZ_ONEDNN_PREFIX="${prefix}")
  if(prefix)
    target_include_directories(convfuzz_${name} SYSTEM PRIVATE "${prefix}/include")
  endif()
endfunction()

onednn_backend(onednn "${CONVFUZZ_ONEDNN_ROOT}")
# One process cannot hold both versions, and the libFuzzer target for all backends is one process.
if(CONVFUZZ_ONEDNN3_ROOT AND NOT CONVFUZZ_LIBFUZZER)
  onednn_backend(onednn3 "${CONVFUZZ_ONEDNN3_ROOT}")
endif()

if(CONVFUZZ_TESTS AND TARGET convfuzz-worker-onednn)
  convfuzz_test(onednn SOURCES onednn_test.cc training_test.cc LINKS convfuzz_backend_checks)
  add_dependencies(onednn_test convfuzz-worker-onednn)
  if(TARGET convfuzz-worker-onednn3)
    add_dependencies(onednn_test convfuzz-worker-onednn3)
    target_compile_definitions(onednn_test PRIVATE CONVFUZZ_HAS_ONEDNN3)
  endif()
endif()

find_file(XNNPACK_HEADER xnnpack.h)
find_library(XNNPACK_LIBRARY XNNPACK)
find_library(PTHREADPOOL_LIBRARY pthreadpool)
if(NOT XNNPACK_HEADER OR NOT XNNPACK_LIBRARY OR NOT PTHREADPOOL_LIBRARY)
  message(STATUS "Leaving out xnnpack: install libxnnpack-dev and libpthreadpool-dev")
  return()
endif()
file(STRINGS "${XNNPACK_HEADER}" newer_api REGEX "xnn_(weights_cache|caches)_t")
if(newer_api)
  message(STATUS "Leaving out xnnpack: ${XNNPACK_HEADER} is newer than the API of February 2022")
  return()
endif()

# XNNPACK has no version of its own to ask for.
set(CONVFUZZ_XNNPACK_VERSION "" CACHE STRING "XNNPACK's version, if it is not Debian's package")
set(version "${CONVFUZZ_XNNPACK_VERSION}")
if(NOT version AND XNNPACK_HEADER STREQUAL "/usr/include/xnnpack.h")
  execute_process(COMMAND dpkg-query --show [[--showformat=${Version}]] libxnnpack-dev
                  OUTPUT_VARIABLE version ERROR_QUIET)
endif()
if(NOT version)
  set(version unknown)
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${XNNPACK_HEADER}")

convfuzz_backend(
  xnnpack
  FACTORY MakeXnnpackBackend
  SOURCES backend.cc calls.cc convolution.cc operator_api.cc subgraph_api.cc
          subgraph_values.cc variants.cc
  LINKS convfuzz_reproducer "${XNNPACK_LIBRARY}" "${PTHREADPOOL_LIBRARY}")
cmake_path(GET XNNPACK_HEADER PARENT_PATH include_dir)
target_include_directories(convfuzz_xnnpack SYSTEM PRIVATE "${include_dir}")
target_compile_definitions(convfuzz_xnnpack PRIVATE CONVFUZZ_XNNPACK_VERSION="${version}")
convfuzz_embed(convfuzz_xnnpack kXnnpackDefinitions definitions.cc.mustache)

if(CONVFUZZ_TESTS AND NOT CONVFUZZ_LIBFUZZER)
  convfuzz_test(xnnpack SOURCES xnnpack_test.cc LINKS convfuzz_backend_checks)
  add_dependencies(xnnpack_test convfuzz-worker-xnnpack)
endif()

set(CONVFUZZ_XNNPACK_ROOT "" CACHE PATH "The prefix of your own XNNPACK, such as an instrumented one")

set(only_there "")
if(CONVFUZZ_XNNPACK_ROOT)
  set(only_there NO_DEFAULT_PATH REQUIRED)
endif()
set(folders HINTS "${CONVFUZZ_XNNPACK_ROOT}" PATH_SUFFIXES include lib lib64
            lib/${CMAKE_LIBRARY_ARCHITECTURE} NO_CACHE)
find_file(XNNPACK_HEADER xnnpack.h ${folders} ${only_there})
find_library(XNNPACK_LIBRARY XNNPACK ${folders} ${only_there})
find_library(PTHREADPOOL_LIBRARY pthreadpool ${folders})
if(NOT XNNPACK_HEADER OR NOT XNNPACK_LIBRARY OR NOT PTHREADPOOL_LIBRARY)
  message(STATUS "Leaving out xnnpack: install libxnnpack-dev and libpthreadpool-dev")
  return()
endif()
# In 2023, setting up was split into reshaping and setting up.
file(STRINGS "${XNNPACK_HEADER}" reshapes REGEX "xnn_reshape_runtime")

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
set(flags "-lXNNPACK -lpthreadpool")
if(CONVFUZZ_XNNPACK_ROOT)
  cmake_path(GET XNNPACK_LIBRARY PARENT_PATH library_dir)
  set(flags "-I'${include_dir}' -L'${library_dir}' -Wl,-rpath,'${library_dir}' ${flags}")
endif()
target_compile_definitions(
  convfuzz_xnnpack PRIVATE CONVFUZZ_XNNPACK_VERSION="${version}" CONVFUZZ_XNNPACK_FLAGS="${flags}"
                           CONVFUZZ_XNNPACK_RESHAPES=$<BOOL:${reshapes}>)
convfuzz_embed(convfuzz_xnnpack kXnnpackDefinitions definitions.cc.mustache)

if(CONVFUZZ_TESTS AND NOT CONVFUZZ_LIBFUZZER)
  convfuzz_test(xnnpack SOURCES xnnpack_test.cc LINKS convfuzz_backend_checks)
  add_dependencies(xnnpack_test convfuzz-worker-xnnpack)
endif()

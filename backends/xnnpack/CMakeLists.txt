set(CONVFUZZ_XNNPACK_ROOT "" CACHE PATH "The prefix of your own XNNPACK, such as an instrumented one")
set(CONVFUZZ_XNNPACK_VERSION "" CACHE STRING "That XNNPACK's version, if it is not Debian's package")
set(CONVFUZZ_XNNPACK_2026_ROOT "" CACHE PATH "The prefix of a second XNNPACK, to build as xnnpack-2026")

function(xnnpack_backend name prefix version)
  set(only_there "")
  if(prefix)
    set(only_there NO_DEFAULT_PATH REQUIRED)
  endif()
  set(folders HINTS "${prefix}" PATH_SUFFIXES include lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE}
              NO_CACHE)
  find_file(header xnnpack.h ${folders} ${only_there})
  find_library(library XNNPACK ${folders} ${only_there})
  find_library(pool pthreadpool ${folders})
  if(NOT header OR NOT library OR NOT pool)
    message(STATUS "Leaving out ${name}: install libxnnpack-dev and libpthreadpool-dev")
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(STRINGS "${header}" is_newer REGEX "xnn_reshape_runtime")

  set(libraries "${library}")
  set(flags -lXNNPACK)
  if(library MATCHES "\\.a$")
    # A static XNNPACK is several archives, whose names depend on its age and the CPU.
    foreach(part xnnpack-microkernels-prod microkernels-prod kleidiai cpuinfo)
      find_library(found_${part} ${part} ${folders})
      if(found_${part})
        list(APPEND libraries "${found_${part}}")
        string(APPEND flags " -l${part}")
      endif()
    endforeach()
  endif()
  string(APPEND flags " -lpthreadpool")
  cmake_path(GET header PARENT_PATH include_dir)
  if(prefix)
    cmake_path(GET library PARENT_PATH library_dir)
    set(flags "-I'${include_dir}' -L'${library_dir}' -Wl,-rpath,'${library_dir}' ${flags}")
  endif()
  if(is_newer)
    # The nodes that both releases have are now wrappers, which still work.
    string(PREPEND flags "-Wno-deprecated-declarations ")
  endif()

  # XNNPACK has no version of its own to ask for.
  if(NOT version AND prefix AND EXISTS "${prefix}/VERSION")
    file(STRINGS "${prefix}/VERSION" version LIMIT_COUNT 1)
  elseif(NOT version AND header STREQUAL "/usr/include/xnnpack.h")
    execute_process(COMMAND dpkg-query --show [[--showformat=${Version}]] libxnnpack-dev
                    OUTPUT_VARIABLE version ERROR_QUIET)
  endif()
  if(NOT version)
    set(version unknown)
  endif()

  convfuzz_backend(
    ${name}
    FACTORY MakeXnnpackBackend
    SOURCES backend.cc calls.cc convolution.cc operator_api.cc subgraph_api.cc subgraph_values.cc
            variants.cc
    LINKS convfuzz_reproducer ${libraries} "${pool}")
  target_include_directories(convfuzz_${name} SYSTEM PRIVATE "${include_dir}")
  target_compile_definitions(
    convfuzz_${name}
    PRIVATE CONVFUZZ_XNNPACK_NAME="${name}" CONVFUZZ_XNNPACK_VERSION="${version}"
            CONVFUZZ_XNNPACK_FLAGS="${flags}" CONVFUZZ_XNNPACK_IS_NEWER=$<BOOL:${is_newer}>)
  convfuzz_embed(convfuzz_${name} kXnnpackDefinitions definitions.cc.mustache)
endfunction()

xnnpack_backend(xnnpack "${CONVFUZZ_XNNPACK_ROOT}" "${CONVFUZZ_XNNPACK_VERSION}")
# One process cannot hold both versions, and the libFuzzer target for all backends is one process.
if(CONVFUZZ_XNNPACK_2026_ROOT AND NOT CONVFUZZ_LIBFUZZER)
  xnnpack_backend(xnnpack-2026 "${CONVFUZZ_XNNPACK_2026_ROOT}" "")
endif()

if(CONVFUZZ_TESTS AND TARGET convfuzz-worker-xnnpack)
  convfuzz_test(xnnpack SOURCES xnnpack_test.cc LINKS convfuzz_backend_checks)
  add_dependencies(xnnpack_test convfuzz-worker-xnnpack)
  if(TARGET convfuzz-worker-xnnpack-2026)
    add_dependencies(xnnpack_test convfuzz-worker-xnnpack-2026)
  endif()
  target_compile_definitions(
    xnnpack_test PRIVATE CONVFUZZ_HAS_XNNPACK_2026=$<TARGET_EXISTS:convfuzz-worker-xnnpack-2026>)
endif()

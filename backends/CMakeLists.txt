# Only adapters are instrumented: coverage of the harness would be noise to the search, and
# sanitizing it would slow every case. Traced comparisons are of no use to our own mutator.
if(CONVFUZZ_LIBFUZZER AND NOT CONVFUZZ_FUZZING_ENGINE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=undefined
                      -fsanitize-coverage=inline-8bit-counters,pc-table)
endif()

# Each folder leaves its backend out, with a message, when its library is missing.
file(GLOB backend_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS backend_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

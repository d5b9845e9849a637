# Each folder leaves its backend out, with a message, when its library is missing.
file(GLOB backend_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS backend_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

add_subdirectory(case)
add_subdirectory(worker)
add_subdirectory(import)

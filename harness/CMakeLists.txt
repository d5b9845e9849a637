add_subdirectory(case)
add_subdirectory(worker)

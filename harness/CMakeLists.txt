add_subdirectory(case)
add_subdirectory(import)
add_subdirectory(triage)
add_subdirectory(worker)

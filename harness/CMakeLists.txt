foreach(folder campaign case check conform format generate guard model nodes process run system
               tensor triage wire worker)
  add_subdirectory(${folder})
endforeach()
if(CONVFUZZ_COMMAND)
  add_subdirectory(import)
endif()

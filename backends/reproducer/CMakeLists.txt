convfuzz_library(reproducer SOURCES program.cc skeleton.cc LINKS convfuzz_worker)
convfuzz_embed(convfuzz_reproducer kProgramSkeleton program.cc.mustache)
convfuzz_embed(convfuzz_reproducer kAdmittedHeader "${PROJECT_SOURCE_DIR}/harness/tensor/admitted.h")
convfuzz_test(reproducer SOURCES program_test.cc LINKS convfuzz_reproducer)

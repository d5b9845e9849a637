convfuzz_library(reproducer SOURCES program.cc skeleton.cc LINKS convfuzz_worker)
convfuzz_embed(convfuzz_reproducer kProgramSkeleton program.cc.mustache)
convfuzz_test(reproducer SOURCES program_test.cc LINKS convfuzz_reproducer)

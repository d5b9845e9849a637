cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(convfuzz REQUIRED)
# Makes convfuzz-worker-conv1d and, with clang, convfuzz-fuzz-conv1d. LINKS takes your library.
convfuzz_add_backend(conv1d FACTORY MakeConv1dBackend SOURCES conv1d.cc)

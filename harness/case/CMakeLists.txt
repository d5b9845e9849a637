convfuzz_library(
  case
  SOURCES case.cc case_file.cc given.cc graph.cc invalid.cc problem.cc safetensors.cc spelling.cc
          traits.cc validate.cc
  LINKS convfuzz_format convfuzz_nodes)
convfuzz_test(
  case
  SOURCES case_file_test.cc graph_test.cc invalid_test.cc safetensors_test.cc
  LINKS convfuzz_generate)

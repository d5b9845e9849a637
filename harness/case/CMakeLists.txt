convfuzz_library(
  case
  SOURCES case.cc case_reader.cc case_writer.cc files.cc geometry.cc json.cc spelling.cc tensor.cc traits.cc
          validate.cc
  LINKS nlohmann_json::nlohmann_json Eigen3::Eigen)
convfuzz_test(
  case
  SOURCES case_file_test.cc geometry_test.cc
  LINKS convfuzz_generate)

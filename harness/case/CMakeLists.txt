convfuzz_library(
  case
  SOURCES case.cc case_reader.cc case_writer.cc files.cc geometry.cc json.cc spelling.cc tensor.cc traits.cc
          validate.cc
  LINKS $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:Eigen3::Eigen>)
convfuzz_test(
  case
  SOURCES case_file_test.cc geometry_test.cc
  LINKS convfuzz_generate)

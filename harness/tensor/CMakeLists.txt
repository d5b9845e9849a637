convfuzz_library(
  tensor
  SOURCES tensor.cc
  LINKS $<BUILD_INTERFACE:Eigen3::Eigen>)

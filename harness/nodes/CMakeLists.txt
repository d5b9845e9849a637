convfuzz_library(
  nodes
  SOURCES convolution.cc geometry.cc step.cc
  LINKS convfuzz_tensor)

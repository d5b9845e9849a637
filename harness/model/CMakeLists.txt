convfuzz_library(model SOURCES cutter.cc layers.cc whole.cc LINKS convfuzz_campaign)

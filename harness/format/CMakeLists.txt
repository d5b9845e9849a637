convfuzz_library(
  format
  SOURCES json.cc json_codec.cc printable.cc
  LINKS convfuzz_system $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

find_package(tomlplusplus REQUIRED)
convfuzz_library(toml SOURCES toml.cc LINKS convfuzz_format tomlplusplus::tomlplusplus)
